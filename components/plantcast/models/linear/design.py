"""The linear model's design matrix and response.

Weights are shared across the horizon: a history term has one weight at each of a few knots, and a horizon
term has one in all.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ...data.preprocessing import ModelInputs
from .features import history_values, horizon_values, weighted_sum
from .least_squares import Design

KNOTS = 5
_FITTED_STEPS = 24


@cache
def knot_weights(horizon: int, knots: int) -> np.ndarray:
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


class LagFeatures(NamedTuple):
    history_terms: np.ndarray
    horizon_terms: np.ndarray
    clip_bounds: np.ndarray  # each term is clipped to plus and minus this

    def design(self, data: ModelInputs, origins: np.ndarray, steps: np.ndarray) -> Design:
        count = len(self.history_terms)
        history = history_values(data.inputs, self.history_terms, origins, self.clip_bounds[:count])
        horizon = horizon_values(data.inputs, self.horizon_terms, origins, steps, self.clip_bounds[count:])
        return Design(history, horizon, knot_weights(data.schema.horizon, KNOTS)[steps - 1])

    def changes(self, data: ModelInputs, origins: np.ndarray, steps: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """[origins, steps]: the design times `weights`, without building the design."""
        return weighted_sum(data.inputs.T, *self, weights, knot_weights(data.schema.horizon, KNOTS), origins, steps)

    def longest_lag(self) -> int:
        return int(max(self.history_terms[:, 2].max(initial=0), self.horizon_terms[:, 2].max(initial=0)))


def measured_changes(
    data: ModelInputs, target: int, origins: np.ndarray, steps: np.ndarray, last_row: int
) -> np.ndarray:
    """[origins, steps]: the measurement less the level at the origin; NaN if missing or past `last_row`."""
    rows = origins[:, None] + steps
    changes = data.labels[:, target].take(rows, mode="clip") - data.inputs[origins, target][:, None]
    changes[rows > last_row] = np.nan
    return changes


def absolute_error_importance(errors: np.ndarray, typical_error: np.ndarray) -> np.ndarray:
    """Weights under which least squares pulls like absolute error, so that spikes do not steer."""
    return 1 / np.fmax(np.abs(errors), 0.7 * typical_error)


def typical_error(errors: np.ndarray) -> np.ndarray:
    """The mean absolute error at each step, drawn to the overall one where few were measured."""
    sizes, counts = np.nansum(np.abs(errors), axis=0), np.count_nonzero(~np.isnan(errors), axis=0)
    overall = max(sizes.sum() / max(counts.sum(), 1), 1e-6)
    return ((sizes + overall) / (counts + 1)).astype(np.float32)
