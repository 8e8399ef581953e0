"""What a soft sensor reads of the process tags, and how alike two moments are by that and by their times."""

from typing import NamedTuple

import numpy as np

from ..linear.features import history_values

WIDTHS = np.array([1, 2, 4, 8, 16, 32, 64, 128, 256])  # of trailing means, in steps; a lag is a mix of them
STATE_WIDTHS = [0, 2, 4]  # those that describe the operating point
_MAX_INPUT = 5.0
_DRIFT_TIMES = (0.5, 2, 8, 50)  # in intervals between samples
_LOCAL_TIME, _PATTERN_DAYS = 20, 20
_MAX_SURPRISES = 6
_LENGTH = 1.5


def trailing_means(inputs: np.ndarray, columns: np.ndarray, rows: np.ndarray, composite: int) -> np.ndarray:
    """[rows, columns, widths]. For a composite sample, even the shortest mean spans its period."""
    terms = [(column, 0, width, 1) for column in columns.tolist() for width in (0, *(WIDTHS + composite - 1).tolist())]
    values = history_values(inputs, np.array(terms, np.int64).reshape(-1, 4), rows).astype(float)
    values = values.reshape(len(rows), len(columns), len(WIDTHS) + 1)
    return (values[..., :1] + values[..., 1:]).clip(-_MAX_INPUT, _MAX_INPUT)


class Points(NamedTuple):
    rows: np.ndarray
    states: np.ndarray  # [rows, coordinates of the operating point]

    def take(self, chosen: np.ndarray | slice) -> "Points":
        return Points(self.rows[chosen], self.states[chosen])


def similarity(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The Matérn 3/2 kernel of two sets of operating points."""
    squares = np.square(one).sum(axis=1)[:, None] + np.square(other).sum(axis=1) - 2 * one @ other.T
    distances = np.sqrt(3 * squares.clip(0)) / _LENGTH
    return (1 + distances) * np.exp(-distances)


def kernels(points: Points, spacing: float, day: int) -> np.ndarray:
    """[kinds, rows, rows]: like operating points, those of late, drifting gains, a daily pattern, drifting biases."""
    apart = np.abs(points.rows[:, None] - points.rows)
    alike, recent = similarity(points.states, points.states), np.exp(-apart / (_LOCAL_TIME * spacing))
    daily = np.exp(-4 * np.sin(np.pi * apart / day) ** 2 - apart / (_PATTERN_DAYS * day)) if day else 0 * recent
    drifts = [np.exp(-apart / (time * spacing)) for time in _DRIFT_TIMES]
    return np.array([alike, alike * recent, points.states @ points.states.T * recent, daily, *drifts])


def sudden_steps(covariance: np.ndarray, errors: np.ndarray, limit: float) -> np.ndarray:
    """The square of the lasting step that starts at each sample, or 0. One sample alone is taken for an outlier."""
    covariance, steps = covariance.copy(), np.zeros(len(errors))
    for _ in range(_MAX_SURPRISES):
        inverse = np.linalg.inv(covariance)
        # Of each sample, and of all from it on
        sums = np.array([dual := inverse @ errors, dual[::-1].cumsum()[::-1]])
        precisions = np.array([inverse.diagonal(), inverse[::-1, ::-1].cumsum(axis=0).cumsum(axis=1).diagonal()[::-1]])
        scores = sums**2 / precisions
        scores[1, -1] = 0
        is_step, start = divmod(int(scores.argmax()), len(errors))
        if scores[is_step, start] < limit**2:
            break
        size, span = (sums / precisions)[is_step, start] ** 2, slice(start, None if is_step else start + 1)
        covariance[span, span] += size
        steps[start] += size * is_step
    return steps


def outlier_variances(inverse: np.ndarray, values: np.ndarray, limit: float) -> np.ndarray:
    """What to add to the noise of each sample that the others miss by over `limit` deviations."""
    variances = 1 / inverse.diagonal()
    return (np.square(inverse @ values * variances / limit) - variances).clip(0)
