"""Periods in which a tag repeats one value, as a frozen sensor does."""

from typing import NamedTuple

import numpy as np


class Flatlines(NamedTuple):
    """Every run of equal values in a series that has no gaps."""

    starts: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Flatlines":
        starts = np.concatenate([[0], np.flatnonzero(np.diff(values)) + 1])
        return cls(starts, np.diff(starts, append=len(values)))

    def missed_changes(self, run: int) -> float:
        """How often the tag would have changed during that run, at its rate in the other runs."""
        length = self.lengths[run]
        return length * (len(self.lengths) - 1) / max(self.lengths.sum() - length, 1)
