"""Everything that training fits, and the one forecasting code."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from ..data.layout import Layout
from ..data.preprocessing import Prepared, Preprocessor
from ..data.windows import Windows
from ..errors import ModelError
from ..models.autoencoder import Autoencoder
from ..models.base import Base
from ..models.encoder import Encoder
from ..models.network import Network, network_columns
from ..models.weights import count_weights
from .experience import Experience
from .intervals import Intervals, Points

_COLUMNS = pd.Index(["origin", "time", "tag", "forecast", "lower", "upper"])
_PLACES = np.split(np.arange(len(_COLUMNS)), [1, 2, 3])  # the three numbers share a block


class DriftReference(NamedTuple):
    """What the fitted records looked like. Monitoring reads it; no forecast does."""

    autoencoder: Autoencoder
    usual_errors: np.ndarray  # [columns]: the mean squared reconstruction error at the top of its usual range


@dataclass(frozen=True)
class PointModel:
    """`base` goes with an anchored network, `encoder` with one that reads its features, the rest with a refit."""

    preprocessor: Preprocessor
    network: Network
    base: Base | None
    encoder: Encoder | None
    drift: DriftReference | None = None
    controls: dict[str, Experience] = field(default_factory=dict)

    @property
    def parameters(self) -> int:
        return count_weights(self.network) + (self.base.parameters() if self.base else 0)

    @cached_property
    def history(self) -> int:
        """How many rows up to an origin it reads. It works with fewer."""
        rows = max(self.network.architecture.history, self.base.history() if self.base else 0)
        return rows + int(self.preprocessor.layout.delays.max())

    def predict(self, data: Prepared, origins: np.ndarray) -> Points:
        if self.base:
            base, recent_error = self.base.predict(data, origins)
        else:
            base, recent_error = None, np.ones((len(origins), len(data.layout.targets)))
        levels = self.preprocessor.to_plant_units(data.inputs[origins])
        # The network reads far fewer rows than the base, and only those are encoded.
        history = self.network.architecture.history
        first = max(int(origins.min()) - history + 1, 0)
        data = data.since(first)
        windows = Windows(data, network_columns(data, self.encoder), origins - first, history, base)
        values = self.preprocessor.to_plant_units(self.network.predict(windows))
        if not np.isfinite(values).all():
            raise ModelError("The network overflowed on these records. Train again with a bounded cell, such as tanh.")
        return Points(values, levels, recent_error, None if base is None else self.preprocessor.to_plant_units(base))


@dataclass(frozen=True)
class Forecaster:
    model: PointModel
    intervals: Intervals
    fitted_until: pd.Timestamp  # the last grid time that any part of it learnt from

    @property
    def layout(self) -> Layout:
        return self.model.preprocessor.layout

    def predict(self, table: pd.DataFrame, origins: np.ndarray) -> pd.DataFrame:
        """Forecasts from rows of a grid table that reaches a horizon past the last of them."""
        first = max(int(origins.min()) + 1 - self.model.history, 0)
        data = self.model.preprocessor.prepare(table.iloc[: origins.max() + self.layout.horizon + 1], first)
        return self.tabulate(table.index, origins, self.model.predict(data, origins - first))

    def tabulate(self, times: pd.DatetimeIndex, origins: np.ndarray, points: Points) -> pd.DataFrame:
        """The forecast file's rows, in the order origin, time, tag."""
        layout = self.layout
        low, high = layout.limits[: len(layout.targets)].T
        numbers = np.array([points.values, *self.intervals.around(points)])
        numbers[1:].clip(low, high, out=numbers[1:])
        starts = origins.repeat(points.values[0].size)
        step, tags = self._one_forecast
        if len(origins) > 1:
            step, tags = np.tile(step, len(origins)), tags.take(np.arange(len(starts)) % len(tags))
        blocks = times.array.take(starts), times.array.take(starts + step), tags.copy(), numbers.reshape(3, -1)
        # The plain constructor takes longer than the network does.
        return create_dataframe_from_blocks(
            list(zip(blocks, _PLACES, strict=True)), pd.RangeIndex(len(starts)), _COLUMNS.view()
        )

    @cached_property
    def _one_forecast(self) -> tuple[np.ndarray, pd.api.extensions.ExtensionArray]:
        """The step and the tag of each row."""
        horizon, targets = self.layout.horizon, self.layout.targets
        return np.arange(1, horizon + 1).repeat(len(targets)), pd.array(targets * horizon, dtype="str")
