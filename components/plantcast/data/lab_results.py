"""Lab results as they are really logged: corrected later, held until the next one, or stamped with a nominal time."""

import numpy as np
import pandas as pd

from .grid import Grid

SPARSE = 2  # steps between samples, from which a tag counts as a lab's
_HELD_SHARE, _MIN_CHANGES = 0.7, 20


def usual_steps(readings: pd.Series, grid: Grid) -> float:
    times = readings.dropna().index.unique()
    return float((times[1:] - times[:-1]).median() / grid.length) if len(times) > 1 else 1.0


def is_held(readings: pd.Series) -> bool:
    """A historian has repeated each result until the next one."""
    changes = np.diff(readings.dropna()) != 0
    return changes.sum() >= _MIN_CHANGES and changes.mean() < 1 - _HELD_SHARE


def without_repeats(readings: pd.Series) -> pd.Series:
    """Only where the value changes. The first record may be of any age."""
    before = readings.ffill().shift()
    return readings.where(before.notna() & (readings != before))


def with_corrections(readings: pd.Series) -> pd.Series:
    """Of several results for one sample time, the last replaces the others."""
    is_replaced = np.zeros(len(readings), bool)
    is_replaced[readings.notna()] = readings.dropna().index.duplicated(keep="last")
    return readings.mask(is_replaced)
