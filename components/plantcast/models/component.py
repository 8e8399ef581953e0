"""The interfaces of a forecaster's components."""

from collections.abc import Callable
from typing import ClassVar, Protocol, Self

import numpy as np

from ..config import BaseSettings
from ..data.preprocessing import ModelInputs
from ..data.schema import TableSchema
from ..utils.state import State
from .blocks import blocks

# Sorted training origins -> [origins, horizon], forecast as far as possible without having been fitted on them.
OutOfFold = Callable[[np.ndarray], np.ndarray]


class Component(Protocol):
    """A fitted part of a forecaster. Its state has literal keys, so renaming a field breaks no stored model."""

    def to_state(self) -> State: ...

    @classmethod
    def from_state(cls, state: State, schema: TableSchema) -> Self: ...


class Member(Component, Protocol):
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
    ) -> tuple[Self, OutOfFold] | None:
        """Fit on `origins` with at most `budget` parameters. None if it does not apply to this area."""

    def predict(self, data: ModelInputs, target: int, start: int, origins: np.ndarray) -> np.ndarray:
        """[origins, horizon] for origins in the block that begins at row `start`; NaN where it has no forecast."""


def predict_blocks(member: Member, data: ModelInputs, target: int, origins: np.ndarray) -> np.ndarray:
    """`member.predict` for origins in any number of blocks."""
    values = np.empty((len(origins), data.schema.horizon), dtype=np.float32)
    for start, indices in blocks(data, origins):
        values[indices] = member.predict(data, target, start, origins[indices])
    return values
