"""The linear path of one target: its change over the horizon, from history and the plan.

Weights are shared across the horizon: a history term has one weight at each of a few knots, and
a horizon term has one in all.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ..compiling import compiled
from ..data.preprocessing import Prepared
from .least_squares import Design, Moments
from .terms import history_values, horizon_values, weighted_sum

KNOTS = 5
MEMORY = 2048  # rows that adaptation looks back
_FITTED_STEPS = 24
_RECENT_ORIGINS = 384
_ERROR_ROWS, _ERROR_STRIDE = 192, 3  # the origins whose errors make the recent error
_ERROR_KEPT = np.exp(-1 / 40)
_ERROR_PRIOR = 4.0  # measurements' worth of the training error, for when little is known
_LARGEST_RATIO = 12.0
# Spaced so that equal weights fade with age, to a twentieth at the end of the memory.
_AGES = np.unique((-MEMORY / 3 * np.log(np.linspace(1, np.exp(-3), _RECENT_ORIGINS))).astype(int))


@cache
def knot_shares(horizon: int, knots: int) -> np.ndarray:
    """[horizon, knots]: interpolation between knots that lie closer together at the near end."""
    knots = min(knots, horizon)
    position = np.sqrt(np.arange(1, horizon + 1))
    places = np.linspace(1, position[-1], knots)
    return np.column_stack([np.interp(position, places, one) for one in np.eye(knots)]).astype(np.float32)


@cache
def fitted_steps(horizon: int) -> np.ndarray:
    """Neighbouring steps say nearly the same, so a long horizon is fitted on a sample of them."""
    if horizon <= _FITTED_STEPS:
        return np.arange(1, horizon + 1)
    return np.unique(np.round(np.linspace(1, np.sqrt(horizon), _FITTED_STEPS) ** 2).astype(int))


class Terms(NamedTuple):
    history_terms: np.ndarray
    horizon_terms: np.ndarray
    reach: np.ndarray  # the largest value of each term that is believed

    def design(self, data: Prepared, origins: np.ndarray, steps: np.ndarray) -> Design:
        count = len(self.history_terms)
        history = history_values(data.inputs, self.history_terms, origins, self.reach[:count])
        horizon = horizon_values(data.inputs, self.horizon_terms, origins, steps, self.reach[count:])
        return Design(history, horizon, knot_shares(data.layout.horizon, KNOTS)[steps - 1])

    def changes(self, data: Prepared, origins: np.ndarray, steps: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """[origins, steps]: the design times `weights`, without building the design."""
        return weighted_sum(data.inputs.T, *self, weights, knot_shares(data.layout.horizon, KNOTS), origins, steps)

    def longest_lag(self) -> int:
        return int(max(self.history_terms[:, 2].max(initial=0), self.horizon_terms[:, 2].max(initial=0)))


def measured_changes(data: Prepared, target: int, origins: np.ndarray, steps: np.ndarray, last_row: int) -> np.ndarray:
    """[origins, steps]: the measurement less the level at the origin; NaN if missing or past `last_row`."""
    rows = origins[:, None] + steps
    changes = data.labels[:, target].take(rows, mode="clip") - data.inputs[origins, target][:, None]
    changes[rows > last_row] = np.nan
    return changes


def absolute_error_importance(errors: np.ndarray, typical_error: np.ndarray) -> np.ndarray:
    """Weights under which least squares pulls like absolute error, so that spikes do not steer."""
    return 1 / np.fmax(np.abs(errors), 0.7 * typical_error)


class LinearPath(NamedTuple):
    terms: Terms
    weights: np.ndarray
    gram: np.ndarray  # of the training records
    penalty: np.ndarray
    typical_error: np.ndarray  # [fitted steps]

    def adapted(self, data: Prepared, target: int, row: int, share: float) -> np.ndarray:
        """The weights estimated again, with `share` given to the records known at `row`."""
        last_row, steps = row - data.layout.delays[target], fitted_steps(data.layout.horizon)
        origins = last_row - 1 - _AGES[last_row > _AGES]
        changes = measured_changes(data, target, origins, steps, last_row)
        # A short history or a dead sensor earns only its part of the share.
        if not (share := share * (~np.isnan(changes)).any(axis=1).sum() / len(_AGES)):
            return self.weights
        errors = changes - self.terms.changes(data, origins, steps, self.weights)
        importance = absolute_error_importance(errors, self.typical_error)
        recent = self.terms.design(data, origins, steps).moments(changes, importance)
        trained = Moments(self.gram, np.einsum("ij,j->i", self.gram, self.weights) + self.penalty * self.weights, 0.0)
        return Moments.mix([trained, recent], [1 - share, share]).solve(self.penalty)

    def forecast(self, data: Prepared, target: int, origins: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """[origins, horizon]"""
        steps = np.arange(1, data.layout.horizon + 1)
        return self.terms.changes(data, origins, steps, weights) + data.inputs[origins, target][:, None]

    def recent_error(
        self, data: Prepared, target: int, start: int, origins: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """The latest errors known at each of `origins`, from row `start` on, as a multiple of the training error."""
        delay, steps = data.layout.delays[target], fitted_steps(data.layout.horizon)
        first, until = start - delay - _ERROR_ROWS, origins - delay
        earlier = np.arange(max(first, first % _ERROR_STRIDE), max(until.tolist()), _ERROR_STRIDE)
        forecasts = self.terms.changes(data, earlier, steps, weights)
        return _fading_error(data.inputs, data.labels, target, earlier, steps, forecasts, self.typical_error, until)


@compiled(error_model="numpy")
def _fading_error(
    inputs: np.ndarray,
    labels: np.ndarray,
    target: int,
    origins: np.ndarray,
    steps: np.ndarray,
    changes: np.ndarray,
    typical_error: np.ndarray,
    until: np.ndarray,
) -> np.ndarray:
    """The mean error of `changes` up to each of `until`. Each measured row counts once, and fades as others follow."""
    first, last = min(until.min(), origins[0]) if len(origins) else until.min(), until.max()
    sums, counts = np.zeros(last + 1 - first), np.zeros(last + 1 - first)
    for place, step in enumerate(steps):
        for window, origin in enumerate(origins):
            row = origin + step
            if row <= last and not np.isnan(labels[row, target]):
                error = abs(labels[row, target] - inputs[origin, target] - changes[window, place])
                sums[row - first] += min(error / typical_error[place], _LARGEST_RATIO)
                counts[row - first] += 1
    means, total, weight = np.empty(len(sums)), 0.0, 0.0
    for row in range(len(sums)):
        if counts[row]:
            total, weight = _ERROR_KEPT * total + sums[row] / counts[row], _ERROR_KEPT * weight + 1
        means[row] = (total + _ERROR_PRIOR) / (weight + _ERROR_PRIOR)
    return means[until - first]
