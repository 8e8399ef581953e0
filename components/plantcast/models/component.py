"""The interfaces of a forecaster's components, and the blocks of origins that ensemble members work on."""

from collections.abc import Callable, Iterable
from typing import ClassVar, Protocol, Self

import numpy as np

from ..config import BaseSettings
from ..data.preprocessing import ModelInputs
from ..data.schema import TableSchema
from ..utils.state import State

# Neighbouring origins share one adaptation. Blocks start at fixed grid times, so a backtest gives what single
# forecasts give.
BLOCK = 64
MEMORY = 2048  # how many rows before a block a member may read again
# Sorted training origins -> [origins, horizon], forecast as far as possible without having been fitted on them.
OutOfFold = Callable[[np.ndarray], np.ndarray]


def blocks(data: ModelInputs, origins: np.ndarray) -> Iterable[tuple[int, np.ndarray]]:
    """Each block's first row, and the indices of its origins in `origins`."""
    indices: dict[int, list[int]] = {}
    for index, start in enumerate((origins - data.step_numbers[origins] % BLOCK).tolist()):
        indices.setdefault(start, []).append(index)
    return {start: np.array(each) for start, each in indices.items()}.items()


class Component(Protocol):
    """A fitted part of a forecaster. Its state has literal keys, so renaming a field breaks no stored model."""

    def to_state(self) -> State: ...

    @classmethod
    def from_state(cls, state: State, schema: TableSchema) -> Self: ...


class Predictor(Protocol):
    def predict(self, data: ModelInputs, target: int, start: int, origins: np.ndarray) -> np.ndarray:
        """[origins, horizon] for origins in the block that begins at row `start`; NaN where it has no forecast."""


class Member(Component, Predictor, Protocol):
    """A model of one target, in the ensemble. All its values are scaled."""

    kind: ClassVar[str]  # its name in stored models

    @property
    def n_parameters(self) -> int: ...

    @property
    def history(self) -> int:
        """How many rows up to an origin it reads, lab delays aside."""

    @classmethod
    def fit(
        cls, data: ModelInputs, target: int, origins: np.ndarray, settings: BaseSettings, budget: int
    ) -> list[tuple[Self, OutOfFold]]:
        """The candidates for the blend, fitted on `origins` with at most `budget` parameters. There may be none."""

    def reads(self, data: ModelInputs) -> list[int]:
        """The planned columns whose future it reads. It is given the linear model's effect of the other controls."""


def predict_blocks(member: Predictor, data: ModelInputs, target: int, origins: np.ndarray) -> np.ndarray:
    """`member.predict` for origins in any number of blocks."""
    values = np.empty((len(origins), data.schema.horizon), dtype=np.float32)
    for start, indices in blocks(data, origins):
        values[indices] = member.predict(data, target, start, origins[indices])
    return values
