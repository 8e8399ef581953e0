"""The method of analogues: what followed the most similar moments of the recent past.

It finds a cycle of any period, and a regime that has been seen before. It stores no weights.
"""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple, Self

import numpy as np

from ..config import BaseSettings
from ..data.preprocessing import ModelInputs
from ..data.schema import TableSchema
from ..data.splits import stratified_sample
from ..utils.numba_cache import compiled
from ..utils.state import State
from .component import BLOCK, MEMORY, OutOfFold, predict_blocks

_BINS, _MIN_SPAN, _MAX_SPAN = 12, 12, 360
_OTHER_TARGETS, _PLANNED = 3, 6  # the most that a comparison reads


class _Search(NamedTuple):
    neighbours: int
    span: int  # of the compared past, in horizons
    centring: float  # the share of the level that the comparison leaves out
    others: float  # what the other targets count beside the target itself, and so the planned tags
    clock: float  # what the time of day counts
    shifts: tuple[float, float]  # the share of the difference in level that is added, at the first and last step


# Many neighbours of like shape suit a noisy plant; a few of like level suit a timed cycle.
_SEARCHES = (_Search(40, 1, 0.7, 0.5, 2.0, (1.0, 0.7)), _Search(8, 2, 0.0, 1.0, 0.0, (0.7, 0.0)))


@dataclass(frozen=True)
class Analogues:
    kind: ClassVar[str] = "analogues"
    n_parameters: ClassVar[int] = 0
    history: ClassVar[int] = BLOCK + MEMORY + _MAX_SPAN
    search: _Search
    columns: np.ndarray
    importance: np.ndarray  # of each column

    @classmethod
    def fit(
        cls, data: ModelInputs, target: int, origins: np.ndarray, settings: BaseSettings, budget: int
    ) -> list[tuple[Self, OutOfFold]]:
        schema, values = data.schema, data.inputs[stratified_sample(origins, 1000), : data.schema.planned_columns.stop]
        likeness = np.abs((values[:, target] - values[:, target].mean()) @ values) / (values.std(axis=0) + 1e-6)
        ranked = [column for column in np.argsort(-likeness, kind="stable").tolist() if column != target]
        targets = [column for column in ranked if column < len(schema.targets)][:_OTHER_TARGETS]
        planned = [column for column in ranked if column >= schema.planned_columns.start][:_PLANNED]
        shares = np.array([1 / len(group) for group in (targets, planned) for _ in group])
        columns = np.array([target, *targets, *planned])
        members = [cls(each, columns, np.r_[1, each.others * shares]) for each in _SEARCHES if settings.analogues]
        return [(member, partial(predict_blocks, member, data, target)) for member in members]

    def reads(self, data: ModelInputs) -> list[int]:
        return []

    def predict(self, data: ModelInputs, target: int, start: int, origins: np.ndarray) -> np.ndarray:
        search, horizon, rows = self.search, data.schema.horizon, np.arange(max(start - MEMORY, 0), origins.max() + 1)
        span = np.clip(search.span * horizon, _MIN_SPAN, _MAX_SPAN)
        edges = np.unique(np.round(np.linspace(0, 1, _BINS + 1) ** 1.5 * span)).astype(np.int64)
        past = data.inputs.T[self.columns, max(rows[0] - span, 0) : rows[-1] + 1]
        past = np.pad(past, ((0, 0), (max(span - rows[0], 0), 0)), "edge")
        features = _patterns(np.ascontiguousarray(past), self.importance, edges, search.centring)
        if search.clock and (day := data.schema.grid.steps_a_day):
            angle = (2 * np.pi / day * ((data.step_numbers[0] + rows) % day)).astype(np.float32)
            features[-2:] = search.clock * np.sin(angle), search.clock * np.cos(angle)
        shifts = np.interp(np.sqrt(np.arange(horizon)), [0, np.sqrt(horizon - 1) + 1e-9], search.shifts)
        levels, delay = data.inputs[rows, target], int(data.schema.delays[target])
        return _forecasts(features, levels, origins - rows[0], delay, shifts, search.neighbours)

    def to_state(self) -> State:
        return {"search": self.search._asdict(), "columns": self.columns, "importance": self.importance}

    @classmethod
    def from_state(cls, state: State, schema: TableSchema) -> Self:
        return cls(_Search(**state["search"]), state["columns"], state["importance"])


@compiled(error_model="numpy")
def _patterns(past: np.ndarray, importance: np.ndarray, edges: np.ndarray, centring: float) -> np.ndarray:
    """[columns * bins + 2, rows]: the means between `edges` before each row. The last two are left for the clock."""
    bins, span = len(edges) - 1, edges[-1]
    count = past.shape[1] - span
    features, sums = np.zeros((len(past) * bins + 2, count), np.float32), np.zeros(past.shape[1] + 1)
    for column in range(len(past)):
        for row in range(past.shape[1]):
            sums[row + 1] = sums[row] + past[column, row]
        level, own = np.zeros(count, np.float32), features[column * bins : (column + 1) * bins]
        for index in range(bins):
            late, early = sums[span + 1 - edges[index] :], sums[span + 1 - edges[index + 1] :]
            scale, means = importance[column] / (edges[index + 1] - edges[index]), own[index]
            for row in range(count):
                means[row] = (late[row] - early[row]) * scale
                level[row] += means[row]
        for index in range(bins):
            for row in range(count):
                own[index, row] -= np.float32(centring / bins) * level[row]
    return features


@compiled(error_model="numpy")
def _forecasts(
    features: np.ndarray, levels: np.ndarray, origins: np.ndarray, delay: int, shifts: np.ndarray, count: int
) -> np.ndarray:
    """The weighted mean of the middle 40% of the neighbours' continuations. The oldest row is twice as far."""
    forecasts, values, order = np.full((len(origins), len(shifts)), np.nan), np.empty(count), np.arange(count)
    for index, origin in enumerate(origins):
        size = origin + 1 - len(shifts) - delay
        if size <= 2 * count:
            continue
        distances = np.zeros(size, np.float32)
        for feature in range(len(features)):
            series, present = features[feature], features[feature, origin]
            for row in range(size):
                distances[row] += abs(series[row] - present)
        for row in range(size):
            distances[row] = (distances[row] + 1e-6) * (1 + (size - row) / MEMORY)
        farthest = np.partition(distances, count)[count]
        nearest = np.concatenate((np.flatnonzero(distances == farthest), np.flatnonzero(distances < farthest)))[-count:]
        weights = 1.001 - distances[nearest] / farthest
        weights /= weights.sum()
        for step, shift in enumerate(shifts):
            for place in range(count):  # an insertion sort, as the order changes little from step to step
                moved = order[place]
                row = nearest[moved]
                value = levels[row + step + 1 + delay] + shift * (levels[origin] - levels[row])
                rank = place
                while rank and values[rank - 1] > value:
                    values[rank], order[rank], rank = values[rank - 1], order[rank - 1], rank - 1
                values[rank], order[rank] = value, moved
            total, below = 0.0, 0.0
            for rank in range(count):
                above = below + weights[order[rank]]
                total, below = total + values[rank] * max(min(above, 0.7) - max(below, 0.3), 0.0), above
            forecasts[index, step] = total / 0.4
    return forecasts
