"""Members that forecast a recent median: the present level, or the one to which the target returns."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

import numpy as np

from ..config import BaseSettings
from ..data.preprocessing import ModelInputs
from ..data.schema import TableSchema
from ..utils.state import State
from .component import OutOfFold, predict_blocks
from .medians import WINDOWS, running_medians

_OFFERED = (1, 15, 120, 400)


@dataclass(frozen=True)
class RecentMedian:
    kind: ClassVar[str] = "recent_median"
    n_parameters: ClassVar[int] = 0
    history: int

    @classmethod
    def fit(
        cls, data: ModelInputs, target: int, origins: np.ndarray, settings: BaseSettings, budget: int
    ) -> list[tuple[Self, OutOfFold]]:
        members = [cls(window) for window in _OFFERED if settings.linear]
        return [(member, partial(predict_blocks, member, data, target)) for member in members]

    def reads(self, data: ModelInputs) -> list[int]:
        return []

    def predict(self, data: ModelInputs, target: int, start: int, origins: np.ndarray) -> np.ndarray:
        # A single reading may be a spike, so the shortest is the cleaned level.
        levels = (
            running_medians(data, target)[WINDOWS.index(self.history)] if self.history > 1 else data.inputs[:, target]
        )
        return levels[origins, None].repeat(data.schema.horizon, 1)

    def to_state(self) -> State:
        return {"window": self.history}

    @classmethod
    def from_state(cls, state: State, schema: TableSchema) -> Self:
        return cls(state["window"])
