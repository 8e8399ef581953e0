"""The forecaster: all fitted components, and forecasting with them."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.guard import Guard, Screened
from ..data.schema import TableSchema
from ..errors import ModelError
from ..models.drift import DriftDetector
from ..models.network import Network
from .control_stats import ControlStats
from .distribution import ErrorDistribution, with_probabilities
from .guarding import GuardedForecast, guard_forecast
from .intervals import Intervals
from .point_model import PointModel
from .responses import Responses
from .status import STATUSES, Condition

_MIN_SHARE, _FEW_TAGS = 0.002, 8
# Each column's type in JSON and in the MLflow signature, where times are text.
FORECAST_COLUMNS = {
    "origin": str,
    "time": str,
    "tag": str,
    "forecast": float,
    "lower": float,
    "upper": float,
    "status": str,
}


class Variant(NamedTuple):
    """A model and its intervals, fitted and calibrated with the future of just one set of planned tags."""

    model: PointModel
    intervals: Intervals


@dataclass(frozen=True)
class Forecaster:
    variants: list[Variant]  # the first is the one that the search trained
    fitted_until: pd.Timestamp  # the last grid time that any component learnt from
    guard: Guard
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

    @cached_property
    def watched(self) -> np.ndarray:
        """The columns that a forecast depends on: the targets, and then the others by their weight."""
        schema, shares = self.schema, np.max([model.shares() for model in self.models], axis=0)
        shares[: len(schema.targets)], shares[schema.planned_columns] = np.inf, shares[schema.planned_columns] + 1
        is_read = self.model.preprocessor.statistics.spread > 0
        columns = np.flatnonzero(is_read & ((shares > _MIN_SHARE) | (len(schema.observed) <= _FEW_TAGS)))
        return columns[np.argsort(-shares[columns], kind="stable")]

    def with_schema(self, schema: TableSchema) -> "Forecaster":
        """The same model, reading its records by other rules."""
        old, statistics = self.schema.limits.T, self.model.preprocessor.statistics
        # A limit that is gone leaves the guard to judge.
        lowest = np.maximum(np.where(np.isfinite(old[0]), -np.inf, statistics.lowest), schema.limits[:, 0])
        highest = np.minimum(np.where(np.isfinite(old[1]), np.inf, statistics.highest), schema.limits[:, 1])
        statistics = statistics._replace(lowest=lowest, highest=highest)
        preprocessor = replace(self.model.preprocessor, schema=schema, statistics=statistics)
        variants = [Variant(replace(model, preprocessor=preprocessor), intervals) for model, intervals in self.variants]
        return replace(self, variants=variants, guard=replace(self.guard, schema=schema))

    def require_responses(self) -> None:
        if self.schema.controls and self.responses is None:
            raise ModelError(
                "This model is of format 1, which could mistake a controller's answer for the plant's response. "
                "Train it again to ask what a control does. Its forecasts still work."
            )

    def predict(self, screened: Screened, origins: np.ndarray, given: Collection[str]) -> pd.DataFrame:
        """Forecasts from rows of a grid table that reaches a horizon past the last of them."""
        model, intervals = self.variant(given)
        first = max(int(origins.min()) + 1 - self.history, 0)
        data = model.preprocessor.prepare(screened.inputs.iloc[: origins.max() + self.schema.horizon + 1], first)
        points = model.predict_holding(data, origins - first, [tag for tag in model.given if tag not in given])
        condition = Condition(self.guard, screened, origins, self.watched)
        guarded = guard_forecast(model, intervals, condition, data, first, points)
        return self.with_probabilities(
            guarded_table(self.schema, screened.raw.index, origins, guarded), intervals.distribution
        )

    def with_probabilities(self, table: pd.DataFrame, distribution: ErrorDistribution) -> pd.DataFrame:
        bounds = self.guard.bounds(np.full(len(self.schema.targets), np.nan))
        return with_probabilities(table, self.schema, distribution, bounds)


def guarded_table(
    schema: TableSchema, times: pd.DatetimeIndex, origins: np.ndarray, guarded: GuardedForecast
) -> pd.DataFrame:
    statuses = pd.array(STATUSES, dtype="str").take(guarded.statuses.repeat(guarded.values[0].size))
    return forecast_table(schema, times, origins, *guarded[:3], status=statuses)


def forecast_table(
    schema: TableSchema, times: pd.DatetimeIndex, origins: np.ndarray, *values: np.ndarray, **others: object
) -> pd.DataFrame:
    """`origins` are rows of `times`. `values` are the forecast and its bounds, each [origins, horizon, targets]."""
    origin, step, target = np.indices((len(origins), schema.steps, len(schema.targets))).reshape(3, -1)
    keys = {"origin": times.array[origins[origin]], "time": times.array[origins[origin] + schema.lead_steps[step]]}
    tags, names = pd.array(schema.targets, dtype="str").take(target), ("forecast", "lower", "upper")
    columns = {name: schema.in_plant_units(each).ravel() for name, each in zip(names, values, strict=False)}
    return pd.DataFrame(keys | {"tag": tags} | columns | others, copy=False)


def with_status(table: pd.DataFrame, status: str) -> pd.DataFrame:
    """Where it is more serious than the table's own."""
    milder = STATUSES[: STATUSES.index(status)]
    return table.assign(status=table["status"].mask(table["status"].isin(milder), status)) if milder else table


def with_text_times(table: pd.DataFrame) -> pd.DataFrame:
    times = {name: table[name] for name in ("origin", "time") if name in table}
    return table.assign(
        **{name: each.map({time: time.isoformat() for time in each.unique()}) for name, each in times.items()}
    )
