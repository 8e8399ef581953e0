"""Trailing outlier removal, forward fill and smoothing. No output reads a later input."""

import numpy as np
from numba import njit

from ..compiling import compiled

LARGEST_SCALED = 1e4  # keeps float32 sums of squares finite
RULES = np.dtype(
    [(name, float) for name in ("center", "spread", "jitter", "lowest", "highest", "z")]
    + [(name, int) for name in ("delay", "smoothing")]
)


@compiled()
def clean_tags(
    tags: np.ndarray, ahead: np.ndarray, first: int, rules: np.ndarray, window: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each of `tags` [tags, rows], continued by `ahead`: delayed, cleaned and scaled from row `first` on."""
    known, rows = tags.shape[1], tags.shape[1] + ahead.shape[1]
    scaled, outliers = np.zeros((len(tags), rows - first), np.float32), np.zeros(len(tags), np.int64)
    valid = np.empty(rows)
    for index, rule in enumerate(rules):
        if rule.spread == 0:  # no weight was ever trained on its moves
            continue
        valid[: rule.delay] = np.nan
        for row in range(rows - rule.delay):
            value = tags[index, row] if row < known else ahead[index, row - known]
            valid[row + rule.delay] = value if rule.lowest <= value <= rule.highest else np.nan
        cleaned, outliers[index] = clean_tag(valid, first, rule.z, window, rule.jitter, rule.smoothing)
        for row, value in enumerate((cleaned - rule.center) / rule.spread):
            scaled[index, row] = 0 if np.isnan(value) else min(max(value, -LARGEST_SCALED), LARGEST_SCALED)
    return scaled, outliers


@compiled()
def clean_tag(
    values: np.ndarray, first: int, z: float, window: int, least_deviation: float, smoothing: int
) -> tuple[np.ndarray, int]:
    """Rows `first` onward of one tag, cleaned, and the number of outliers among them.

    A measurement is suspect when it lies more than `z` deviations from the mean of the `window`
    before it. It stands outside its own window, so any `z` can fire. A suspect is held back unless
    it confirms a suspect just before it: a lasting step loses only its first record.
    Rows before the first measurement stay NaN.
    """
    # Decisions have a short memory, so a few windows of run-up give the same result as the whole past.
    start, run_up = max(first - smoothing, 0), 0
    while start > 0 and run_up < 4 * window:
        start -= 1
        run_up += not np.isnan(values[start])

    filled = np.empty(len(values) - start)
    recent = np.empty(window)
    seen, slot, outliers, held, last_suspect = 0, 0, 0, np.nan, np.nan
    for row in range(start, len(values)):
        value = values[row]
        if not np.isnan(value):
            suspect, keep = False, True
            if seen >= window and z < np.inf:
                mean = _mean(recent)
                distance = abs(value - mean)
                suspect = distance > z * least_deviation and distance > z * _deviation(recent, mean)
                keep = not suspect or abs(value - last_suspect) < distance
            last_suspect = value if suspect else np.nan
            if keep:
                held = value
            outliers += not keep and row >= first
            recent[slot] = value
            seen, slot = seen + 1, slot + 1 if slot + 1 < window else 0
        filled[row - start] = held
    return _trailing_mean(filled, smoothing)[first - start :], outliers


@njit(inline="always")
def _mean(values: np.ndarray) -> float:
    total = 0.0
    for index in range(len(values)):
        total += values[index]
    return total / len(values)


@njit
def _deviation(values: np.ndarray, mean: float) -> float:
    squares = 0.0
    for value in values:
        squares += (value - mean) ** 2
    return np.sqrt(squares / (len(values) - 1))


@njit
def _trailing_mean(values: np.ndarray, width: int) -> np.ndarray:
    if width == 1:
        return values
    means = np.empty_like(values)
    first_measured = 0
    for row in range(len(values)):
        first_measured += np.isnan(values[row])
        since = min(max(row - width + 1, first_measured), row)
        means[row] = _mean(values[since : row + 1])
    return means
