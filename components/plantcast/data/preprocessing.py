"""From a table in plant units to what models read. Training and forecasting share this code."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ..config import Cleaning
from ..utils.state import State
from .cleaning import MAX_SCALED, RULES, clean_tag, clean_tags
from .schema import TableSchema

_TRIM = 0.005  # the share at each end that does not shape the statistics
_STATISTICS_KEYS = ("center", "spread", "jitter", "lowest", "highest")


class TagStatistics(NamedTuple):
    """One value a column, in plant units."""

    center: np.ndarray
    spread: np.ndarray  # 0 for a tag that never moved
    jitter: np.ndarray  # an ordinary change between two measurements
    lowest: np.ndarray  # values beyond these two are no measurements
    highest: np.ndarray


def fit_statistics(values: np.ndarray, schema: TableSchema) -> TagStatistics:
    """`values` is [rows, columns]."""
    fitted = [
        _fit_tag(column[(column >= low) & (column <= high)], low, high, _margins(tag, schema))
        for tag, column, (low, high) in zip(schema.columns, values.T, schema.limits, strict=True)
    ]
    return TagStatistics(*np.array(fitted).T.copy())


def _margins(tag: str, schema: TableSchema) -> tuple[float, float]:
    """How far past its usual range a tag without limits is believed: in range widths, and in mean levels."""
    if tag in schema.planned:
        return np.inf, 0  # a planned step may be of any size
    return 50, 10  # a forecast has to follow a real shift, and the guard judges what lies nearer


def _fit_tag(values: np.ndarray, low: float, high: float, margins: tuple[float, float]) -> tuple[float, ...]:
    if len(values) < 2 or values.min() == values.max():
        return (values[0] if len(values) else 0.0), 0.0, 0.0, low, high
    ordered, trimmed = np.sort(values), int(np.ceil(_TRIM * len(values))) if len(values) > 20 else 0
    bottom, top = ordered[trimmed], ordered[-1 - trimmed]
    jitter = np.quantile(np.abs(np.diff(values)), 0.75)
    if bottom == top:  # it moves so seldom that its moves are all there is to scale by
        return bottom, ordered[-1] - ordered[0], jitter, low, high

    usual = values.clip(bottom, top)
    margin = max(margins[0] * (top - bottom), margins[1] * abs(usual.mean()))
    low = low if np.isfinite(low) else bottom - margin
    high = high if np.isfinite(high) else top + margin
    return usual.mean(), usual.std(), jitter, low, high


@dataclass(frozen=True)
class ModelInputs:
    """Consecutive rows of the grid, as models read them."""

    schema: TableSchema
    inputs: np.ndarray  # [rows, columns]: as known at each row, cleaned, filled and scaled
    labels: np.ndarray  # [rows, outputs]: scaled measurements at their own time, NaN where there is none
    step_numbers: np.ndarray  # [rows with a time]: steps since the grid's point, whatever the first row is
    outliers: np.ndarray  # [columns]: how many measurements were removed as outliers
    zeros: np.ndarray  # [columns]: what zero in plant units is when scaled
    withheld: tuple[int, ...] = ()  # the planned columns that no model may read after an origin
    # What models have worked out from these rows. `replace` starts it empty.
    derived: dict[tuple, np.ndarray] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def given(self) -> list[int]:
        """The planned columns that may be read over the horizon."""
        planned = self.schema.planned_columns
        return [column for column in range(planned.start, planned.stop) if column not in self.withheld]

    def given_only(self, tags: Collection[str]) -> "ModelInputs":
        planned = enumerate(self.schema.planned, self.schema.planned_columns.start)
        return replace(self, withheld=tuple(column for column, tag in planned if tag not in tags))

    def since(self, row: int) -> "ModelInputs":
        return replace(self, inputs=self.inputs[row:], labels=self.labels[row:], step_numbers=self.step_numbers[row:])

    def labels_after(self, origins: np.ndarray) -> np.ndarray:
        """[origins, horizon, outputs]"""
        return self.labels[origins[:, None] + self.schema.lead_steps]


@dataclass(frozen=True)
class Preprocessor:
    """Tables are [rows, columns] in the schema's order; trailing columns may be left off."""

    schema: TableSchema
    statistics: TagStatistics
    cleaning: Cleaning  # with no `auto` left

    def measurements(self, values: np.ndarray, count: int) -> np.ndarray:
        """The first `count` columns, NaN where a value is missing or invalid. Scores and losses use these."""
        values, rules = values[:, :count], self._rules[:count]
        return np.where((values >= rules["lowest"]) & (values <= rules["highest"]), values, np.nan)

    def latest_measurements(self, values: np.ndarray) -> np.ndarray:
        """Each target's last measurement known at each row: the persistence forecast."""
        measured = self.measurements(values, len(self.schema.targets))
        columns = zip(measured.T, self.schema.delays, strict=False)
        return np.column_stack([clean_tag(_delayed(tag, delay), 0, np.inf, 2, 0.0, 1)[0] for tag, delay in columns])

    def prepare(self, table: pd.DataFrame, first: int = 0, ahead: int = 0) -> ModelInputs:
        """Rows `first` onward, and `ahead` empty ones. Earlier rows still supply the values that fill gaps."""
        values, grid = table.to_numpy(), self.schema.grid
        inputs, outliers = self._inputs(
            values, np.full((ahead, values.shape[1]), np.nan), first, slice(values.shape[1])
        )
        moments = table.index.to_numpy("datetime64[us]")[first:]
        step_numbers = (moments - grid.point.to_datetime64()) // grid.length.to_numpy()
        rules = self._rules[: len(self.schema.outputs)]
        scaled = (self.measurements(values[first:], len(rules)) - rules["center"]) / np.where(
            rules["spread"], rules["spread"], np.nan
        )
        labels = np.full((len(inputs), len(rules)), np.nan, np.float32, order="F")
        labels[: len(scaled)] = scaled.clip(-MAX_SCALED, MAX_SCALED)
        zeros = -self.statistics.center / np.where(self.statistics.spread, self.statistics.spread, np.inf)
        return ModelInputs(self.schema, inputs, labels, step_numbers, outliers, zeros)

    def with_plan(self, data: ModelInputs, values: np.ndarray, plan: np.ndarray) -> ModelInputs:
        """`data`, prepared from `values` with empty rows ahead, with `plan` [steps, planned] in those rows."""
        if not plan.size:
            return data
        columns, inputs = self.schema.planned_columns, data.inputs.copy(order="F")
        inputs[-len(plan) :, columns] = self._inputs(values[:, columns], plan, len(values), columns)[0]
        return replace(data, inputs=inputs)

    def _inputs(
        self, values: np.ndarray, ahead: np.ndarray, first: int, columns: slice
    ) -> tuple[np.ndarray, np.ndarray]:
        scaled, outliers = clean_tags(values.T, ahead.T, first, self._rules[columns], self.cleaning.outlier_window)
        return scaled.T, outliers

    @cached_property
    def _rules(self) -> np.ndarray:
        schema, cleaning = self.schema, self.cleaning
        rules = np.empty(len(schema.columns), RULES)
        for name, values in self.statistics._asdict().items():
            rules[name] = values
        rules["delay"], rules["smoothing"] = schema.delays, cleaning.smoothing
        rules["z"] = np.inf if cleaning.outlier_z == "off" else cleaning.outlier_z
        rules["z"][schema.planned_columns], rules["smoothing"][schema.planned_columns] = np.inf, 1
        return rules

    def to_plant_units(self, scaled: np.ndarray) -> np.ndarray:
        """Scaled outputs [..., outputs] as targets in plant units, inside their limits."""
        count, statistics = len(self.schema.targets), self.statistics
        values = scaled[..., :count] * statistics.spread[:count] + statistics.center[:count]
        return values.clip(*self.schema.limits[:count].T)

    def to_state(self) -> State:
        statistics = dict(zip(_STATISTICS_KEYS, self.statistics, strict=True))
        return {"statistics": statistics, "cleaning": self.cleaning.model_dump()}

    @classmethod
    def from_state(cls, state: State, schema: TableSchema) -> Self:
        statistics = TagStatistics(*(state["statistics"][key] for key in _STATISTICS_KEYS))
        return cls(schema, statistics, Cleaning(**state["cleaning"]))


def _delayed(values: np.ndarray, steps: int) -> np.ndarray:
    if steps == 0:
        return np.ascontiguousarray(values)
    return np.concatenate([np.full(min(steps, len(values)), np.nan), values[:-steps]])
