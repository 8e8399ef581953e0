"""Trailing outlier removal, forward fill and smoothing. No output reads a later input."""

import numpy as np
from numba import njit, uint64

from ..utils.numba_cache import compiled

MAX_SCALED = 1e4  # keeps float32 sums of squares finite
RULES = np.dtype(
    [(name, float) for name in ("center", "spread", "jitter", "lowest", "highest", "z")]
    + [(name, int) for name in ("delay", "smoothing")]
)
_helper = njit(error_model="numpy")  # a check for division by zero would keep loops from being vectors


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
        _copy_valid(tags[index], rule.lowest, rule.highest, valid[rule.delay :])
        _copy_valid(ahead[index], rule.lowest, rule.highest, valid[known + rule.delay :])
        cleaned, outliers[index] = clean_tag(valid, first, rule.z, window, rule.jitter, rule.smoothing)
        _scale(cleaned, rule.center, rule.spread, scaled[index])
    return scaled, outliers


@compiled()
def clean_tag(
    values: np.ndarray, first: int, z: float, window: int, least_deviation: float, smoothing: int
) -> tuple[np.ndarray, int]:
    """Rows `first` onward of one tag, cleaned, and the number of outliers among them.

    A measurement is suspect when it lies more than `z` deviations from the mean of the `window`
    before it. It stands outside its own window, so any `z` can fire. A suspect is removed unless
    it confirms a suspect just before it: a lasting step loses only its first record.
    Rows before the first measurement stay NaN.
    """
    # Decisions have a short memory, so a few windows of run-up give the same result as the whole past.
    start, run_up = max(first - smoothing, 0), 0
    while start > 0 and run_up < 4 * window:
        start -= 1
        run_up += not np.isnan(values[start])

    filled = values[start:].copy()
    outliers = _blank_outliers(filled, first - start, z, window, least_deviation) if z < np.inf else 0
    leading = int(len(filled) > 0 and np.isnan(filled[0]))
    for row in range(1, len(filled)):
        if np.isnan(filled[row]):
            filled[row] = filled[row - 1]
            leading += np.isnan(filled[row])
    if smoothing > 1:
        _smooth(filled[leading:], smoothing)
    return filled[first - start :], outliers


@_helper
def _copy_valid(values: np.ndarray, lowest: float, highest: float, into: np.ndarray) -> None:
    for row in range(min(len(values), len(into))):
        into[row] = values[row] if lowest <= values[row] <= highest else np.nan


@_helper
def _scale(values: np.ndarray, center: float, spread: float, into: np.ndarray) -> None:
    for row in range(len(values)):
        value = (values[row] - center) / spread
        into[row] = 0.0 if np.isnan(value) else min(max(value, -MAX_SCALED), MAX_SCALED)


@_helper
def _blank_outliers(values: np.ndarray, first: int, z: float, window: int, least_deviation: float) -> int:
    """Returns how many of them lie from row `first` on."""
    rows, measured, count = np.empty(len(values), np.int64), np.empty(len(values)), 0
    for row in range(len(values)):
        rows[uint64(count)], measured[uint64(count)] = row, values[row]
        count += not np.isnan(values[row])
    means, scored = _trailing_means(measured[:count], window)[window - 1 :], measured[window:count]
    outliers, last_suspect = 0, -2
    for place in range(len(scored)):
        distance = abs(scored[place] - means[place])
        if distance > z * least_deviation and distance > z * _deviation(measured[place:][:window], means[place]):
            if last_suspect < place - 1 or abs(scored[place] - scored[place - 1]) >= distance:
                values[rows[window + place]] = np.nan
                outliers += rows[window + place] >= first
            last_suspect = place
    return outliers


@_helper
def _deviation(values: np.ndarray, mean: float) -> float:
    squares = 0.0
    for value in values:
        squares += (value - mean) ** 2
    return np.sqrt(squares / (len(values) - 1))


@_helper
def _smooth(values: np.ndarray, width: int) -> None:
    for row, mean in enumerate(_trailing_means(values, width)):
        values[row] = mean


@_helper
def _trailing_means(values: np.ndarray, width: int) -> np.ndarray:
    """Of each value and up to `width` - 1 before it. Unlike a running sum, it keeps no trace of a wild one."""
    means = np.zeros(len(values))
    for lag in range(width):
        later = means[lag:]
        for row in range(len(later)):
            later[row] += values[row]
    for row in range(len(means)):
        means[row] /= min(row + 1, width)
    return means
