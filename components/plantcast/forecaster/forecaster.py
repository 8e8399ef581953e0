"""The forecaster: all fitted components, and forecasting with them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from ..data.preprocessing import ModelInputs, Preprocessor
from ..data.schema import TableSchema
from ..errors import ModelError
from ..models.budget import budget_violation
from ..models.drift import DriftDetector
from ..models.ensemble import Ensemble
from ..models.network import Network, Windows, network_columns
from ..utils.threads import single_threaded
from .control_stats import ControlStats
from .intervals import Intervals, PointForecast

# Each column's type in JSON and in the MLflow signature, where times are text.
FORECAST_COLUMNS = {"origin": str, "time": str, "tag": str, "forecast": float, "lower": float, "upper": float}


@dataclass(frozen=True)
class PointModel:
    """The components that make the point forecast. Only an anchored network has an ensemble."""

    preprocessor: Preprocessor
    ensemble: Ensemble | None
    network: Network

    @property
    def n_parameters(self) -> int:
        return self.network.n_parameters + (self.ensemble.n_parameters if self.ensemble else 0)

    def budget_violation(self) -> str | None:
        return budget_violation(self.network.n_parameters, self.n_parameters - self.network.n_parameters)

    @cached_property
    def history(self) -> int:
        """How many rows up to an origin it reads. It works with fewer."""
        rows = max(self.network.architecture.history, self.ensemble.history if self.ensemble else 0)
        return rows + int(self.preprocessor.schema.delays.max())

    @single_threaded()
    def predict(self, data: ModelInputs, origins: np.ndarray) -> PointForecast:
        base, recent_error = None, np.ones((len(origins), len(data.schema.targets)))
        if self.ensemble:
            base, recent_error = self.ensemble.predict(data, origins)
        levels = self.preprocessor.to_plant_units(data.inputs[origins])
        # The network reads far fewer rows than the ensemble, and only those are encoded.
        history = self.network.architecture.history
        first = max(int(origins.min()) - history + 1, 0)
        data = data.since(first)
        windows = Windows(data, network_columns(data, self.network.encoder), origins - first, history, base)
        values = self.preprocessor.to_plant_units(self.network.predict(windows))
        if not np.isfinite(values).all():
            raise ModelError("The network overflowed on these records. Train again with a bounded cell, such as tanh.")
        return PointForecast(
            values, levels, recent_error, None if base is None else self.preprocessor.to_plant_units(base)
        )


@dataclass(frozen=True)
class Forecaster:
    model: PointModel
    intervals: Intervals
    fitted_until: pd.Timestamp  # the last grid time that any component learnt from
    controls: dict[str, ControlStats] = field(default_factory=dict)
    drift: DriftDetector | None = None  # for monitoring; no forecast reads it

    @property
    def schema(self) -> TableSchema:
        return self.model.preprocessor.schema

    def predict(self, table: pd.DataFrame, origins: np.ndarray) -> pd.DataFrame:
        """Forecasts from rows of a grid table that reaches a horizon past the last of them."""
        first = max(int(origins.min()) + 1 - self.model.history, 0)
        data = self.model.preprocessor.prepare(table.iloc[: origins.max() + self.schema.horizon + 1], first)
        return self.tabulate(table.index, origins, self.model.predict(data, origins - first))

    def tabulate(self, times: pd.DatetimeIndex, origins: np.ndarray, points: PointForecast) -> pd.DataFrame:
        lower, upper = np.clip(self.intervals.around(points), *self.schema.limits[: len(self.schema.targets)].T)
        return forecast_table(self.schema, times, origins, forecast=points.values, lower=lower, upper=upper)


def forecast_table(
    schema: TableSchema, times: pd.DatetimeIndex, origins: np.ndarray, **columns: np.ndarray
) -> pd.DataFrame:
    """`origins` are rows of `times`, and each of `columns` is [origins, horizon, targets]."""
    origin, step, target = np.indices((len(origins), schema.horizon, len(schema.targets))).reshape(3, -1)
    keys = {"origin": times.array[origins[origin]], "time": times.array[origins[origin] + step + 1]}
    tags = pd.array(schema.targets, dtype="str").take(target)
    return pd.DataFrame(keys | {"tag": tags} | {name: values.ravel() for name, values in columns.items()}, copy=False)


def with_text_times(table: pd.DataFrame) -> pd.DataFrame:
    times = {name: table[name] for name in ("origin", "time") if name in table}
    return table.assign(
        **{name: each.map({time: time.isoformat() for time in each.unique()}) for name, each in times.items()}
    )
