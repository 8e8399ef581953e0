"""The forecaster: all fitted components, and forecasting with them."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.schema import TableSchema
from ..errors import ModelError
from ..models.drift import DriftDetector
from ..models.network import Network
from .control_stats import ControlStats
from .intervals import Intervals, PointForecast
from .point_model import PointModel
from .responses import Responses

# Each column's type in JSON and in the MLflow signature, where times are text.
FORECAST_COLUMNS = {"origin": str, "time": str, "tag": str, "forecast": float, "lower": float, "upper": float}


class Variant(NamedTuple):
    """A model and its intervals, fitted and calibrated with the future of just one set of planned tags."""

    model: PointModel
    intervals: Intervals

    def tabulate(self, times: pd.DatetimeIndex, origins: np.ndarray, points: PointForecast) -> pd.DataFrame:
        schema = self.model.preprocessor.schema
        lower, upper = np.clip(self.intervals.around(points), *schema.limits[: len(schema.targets)].T)
        return forecast_table(schema, times, origins, forecast=points.values, lower=lower, upper=upper)


@dataclass(frozen=True)
class Forecaster:
    variants: list[Variant]  # the first is the one that the search trained
    fitted_until: pd.Timestamp  # the last grid time that any component learnt from
    controls: dict[str, ControlStats] = field(default_factory=dict)
    responses: Responses | None = None  # None if it has no controls, or is of format 1
    drift: DriftDetector | None = None  # for monitoring; no forecast reads it

    @property
    def model(self) -> PointModel:
        return self.variants[0].model

    @property
    def network(self) -> Network:
        assert self.model.network
        return self.model.network

    @property
    def models(self) -> list[PointModel]:
        return [variant.model for variant in self.variants]

    @property
    def schema(self) -> TableSchema:
        return self.model.preprocessor.schema

    @property
    def level(self) -> float:
        return self.variants[0].intervals.level

    @property
    def history(self) -> int:
        return max(model.history for model in self.models)

    def variant(self, given: Collection[str]) -> Variant:
        """The one that reads most of `given` and nothing else. Failing that, the tags that it lacks must be held."""
        usable = [each for each in self.variants if set(each.model.given) <= set(given)]
        return max(usable, key=lambda each: len(each.model.given), default=self.variants[0])

    def require_responses(self) -> None:
        if self.schema.controls and self.responses is None:
            raise ModelError(
                "This model is of format 1, which could mistake a controller's answer for the plant's response. "
                "Train it again to ask what a control does. Its forecasts still work."
            )

    def predict(self, table: pd.DataFrame, origins: np.ndarray, given: Collection[str]) -> pd.DataFrame:
        """Forecasts from rows of a grid table that reaches a horizon past the last of them."""
        model = (variant := self.variant(given)).model
        first = max(int(origins.min()) + 1 - self.history, 0)
        data = model.preprocessor.prepare(table.iloc[: origins.max() + self.schema.horizon + 1], first)
        held = [tag for tag in model.given if tag not in given]
        return variant.tabulate(table.index, origins, model.predict_holding(data, origins - first, held))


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
