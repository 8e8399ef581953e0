"""A target as the product of a planned tag and a drifting ratio, as a flow is of the hours on stream and a rate."""

from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import ClassVar, Self

import numpy as np

from ..config import BaseSettings
from ..data.preprocessing import ModelInputs
from ..data.schema import TableSchema
from ..data.splits import stratified_sample
from ..utils.numba_cache import compiled
from ..utils.state import State
from .component import MEMORY, OutOfFold, predict_blocks
from .medians import running_medians

_COUNTS = (1, 3, 7, 15)
_TRIED_ORIGINS = 400
_MOST_ERROR = 0.9  # of the best running median's


@dataclass(frozen=True)
class Ratio:
    """The ratio is the median of the last `count`, at rows where the tag was over half of its usual value."""

    kind: ClassVar[str] = "ratio"
    n_parameters: ClassVar[int] = 1
    history: ClassVar[int] = MEMORY
    column: int
    count: int
    usual: float  # above the tag's zero

    @classmethod
    def fit(
        cls, data: ModelInputs, target: int, origins: np.ndarray, settings: BaseSettings, budget: int
    ) -> list[tuple[Self, OutOfFold]]:
        sample = stratified_sample(origins, _TRIED_ORIGINS)
        factors = {column: data.inputs[origins, column] - data.zeros[column] for column in data.given}
        usual = {column: float(np.median(each)) for column, each in factors.items() if each.min() > -1e-3}
        options = [cls(column, count, usual[column]) for column, count in product(usual, _COUNTS) if usual[column] > 0]
        actual, level = data.labels_after(sample)[..., target], data.inputs[sample, target, None]

        def error(forecast: np.ndarray) -> float:
            return float(np.nansum(np.abs(np.where(np.isnan(forecast), level, forecast) - actual)))

        errors = [error(member.predict(data, target, 0, sample)) for member in options if settings.linear]
        # Were it just a good median, it would still claim that the tag moves the target in proportion.
        medians = running_medians(data, target)[:, sample, None]
        if not errors or min(errors) > _MOST_ERROR * min(map(error, medians)):
            return []
        return [(best := options[np.argmin(errors)], partial(predict_blocks, best, data, target))]

    def reads(self, data: ModelInputs) -> list[int]:
        return [self.column]

    def predict(self, data: ModelInputs, target: int, start: int, origins: np.ndarray) -> np.ndarray:
        first, stop = max(origins.min() + 1 - MEMORY - data.schema.delays[target], 0), origins.max() + 1
        factor = data.inputs[first : stop + data.schema.horizon, self.column] - data.zeros[self.column]
        values, rows = data.labels[first:stop, target] - data.zeros[target], origins - first
        ratios = values / np.where(factor > self.usual / 2, factor, np.nan)[: len(values)]
        latest = _latest_medians(ratios.astype(np.float64), rows - data.schema.delays[target], self.count)
        return latest[:, None] * factor[rows[:, None] + data.schema.lead_steps] + data.zeros[target]

    def to_state(self) -> State:
        return {"column": self.column, "count": self.count, "usual": self.usual}

    @classmethod
    def from_state(cls, state: State, schema: TableSchema) -> Self:
        return cls(state["column"], state["count"], state["usual"])


@compiled()
def _latest_medians(values: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    medians, found = np.full(len(rows), np.nan), np.empty(count)
    for index, last in enumerate(rows):
        size = 0
        for row in range(last, max(last - MEMORY, -1), -1):
            if not np.isnan(values[row]):
                found[size], size = values[row], size + 1
                if size == count:
                    break
        if size:
            medians[index] = np.median(found[:size])
    return medians
