"""What training found of each control: its range and rate, whether it answers the plant, and whether it may move."""

from collections.abc import Mapping

import numpy as np
from pydantic import BaseModel

from ..models.linear.features import fitted_steps


class UsualChange(BaseModel, frozen=True):
    """How far a weighted sum of planned tags ever went from its value at an origin."""

    weights: dict[str, float]
    largest: list[float]  # at each of the fitted steps

    def is_exceeded(self, changes: Mapping[str, np.ndarray]) -> bool:
        """`changes` are from the origin, at each step. A tag that is not given is NaN, and decides nothing."""
        sizes = np.abs(np.sum([weight * changes[tag] for tag, weight in self.weights.items()], axis=0))
        return bool((sizes > np.interp(np.arange(1, len(sizes) + 1), fitted_steps(len(sizes)), self.largest)).any())


class ControlStats(BaseModel, frozen=True):
    """In plant units."""

    low: float
    high: float
    rate: float  # the largest ordinary move in one step
    feedback: bool = False  # it answers the plant, so its recorded future gives the targets' away
    # The rest are only for a control whose response the records cannot show.
    unidentifiable_reason: str | None = None
    step_test: str = ""
    usual_changes: list[UsualChange] = []

    def warning(self, tag: str) -> str:
        return f"The records cannot show the effect of {tag}: {self.unidentifiable_reason}. {self.step_test}".strip()
