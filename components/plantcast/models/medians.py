"""Running medians of a target's measurements, which neither a spike nor the cleaning moves."""

import numpy as np

from ..data.preprocessing import ModelInputs
from ..utils.numba_cache import compiled

WINDOWS = (1, 3, 7, 15, 40, 120, 400)  # in rows. Stored models index them, so add new ones at the end.
_SHORT = 7


def running_medians(data: ModelInputs, target: int) -> np.ndarray:
    """[windows, rows]: of the measurements known at each row. A window that holds none gives the cleaned level.

    In a short window that level also fills each gap, or one lost reading would move the median to another regime.
    """
    if (key := ("medians", target)) not in data.derived:
        labels, levels = data.labels[:, target].copy(), data.inputs[:, target].copy()
        data.derived[key] = _running_medians(labels, levels, int(data.schema.delays[target]), np.array(WINDOWS))
    return data.derived[key]


@compiled()
def _running_medians(labels: np.ndarray, levels: np.ndarray, delay: int, windows: np.ndarray) -> np.ndarray:
    medians = np.empty((len(windows), len(levels)), np.float32)
    known = np.full(len(levels), np.nan, np.float32)
    known[delay:] = labels[: max(len(labels) - delay, 0)]
    for index, window in enumerate(windows):
        series = np.where(np.isnan(known), levels, known) if window <= _SHORT else known
        ordered, count = np.empty(window + 1, np.float32), 0
        for row in range(len(levels)):
            entering, leaving = series[row], series[row - window] if row >= window else np.float32(np.nan)
            # The new value takes the old one's place, and is moved from there to its rank.
            place = count if np.isnan(leaving) else np.searchsorted(ordered[:count], leaving)
            count += np.isnan(leaving)
            ordered[place] = value = np.float32(np.inf) if np.isnan(entering) else entering
            while place + 1 < count and ordered[place + 1] < value:
                ordered[place], place = ordered[place + 1], place + 1
            while place and ordered[place - 1] > value:
                ordered[place], place = ordered[place - 1], place - 1
            ordered[place], count = value, count - np.isnan(entering)
            medians[index, row] = (ordered[(count - 1) // 2] + ordered[count // 2]) / 2 if count else levels[row]
    return medians
