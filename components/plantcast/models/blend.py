"""The weights of a target's members: positive, summing to one, and fitted for absolute error at a few knots."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from .linear.features import fitted_steps, knot_weights, typical_error

KNOTS = 3
# An adaptive blend is weighted again every `UPDATE` rows, from every `STRIDE`th of the last `RECENT` origins.
UPDATE, STRIDE, RECENT = 16, 4, 128
_RECENT_SHARE, _FADING_ROWS = 0.5, 64
_SHRINKAGE = 0.01  # towards equal shares among members that err alike
_POOLED = 0.1
_ERROR_FLOOR = 0.3  # of the typical error: under it, errors count by their square


class Blend(NamedTuple):
    """Errors are [origins, fitted steps, members], with the linear model first, and NaN where nothing was measured."""

    weights: np.ndarray  # [knots, members]
    gram: np.ndarray  # [knots, members, members], of the training errors
    typical_error: np.ndarray  # [fitted steps], of the linear model

    @classmethod
    def fit(cls, errors: np.ndarray, horizon: int) -> "Blend":
        typical, shares = typical_error(errors[..., 0]), _shares(horizon)
        weights = np.eye(errors.shape[2])[[0] * shares.shape[1]]
        for _ in range(6):
            gram = _gram(errors, shares @ weights, shares, typical, np.full(len(errors), 1 / len(errors)))
            gram += _POOLED * gram.mean(axis=0) * ~gram.any(axis=(1, 2), keepdims=True)  # a knot with no measurement
            weights = _solve(gram)
        return cls(weights, gram, typical)

    def adapted(self, errors: np.ndarray, ages: np.ndarray, horizon: int) -> np.ndarray:
        """The weights, if the `errors` of recent origins count as much as all those of training."""
        importance, shares, weights = np.exp(-ages / _FADING_ROWS), _shares(horizon), self.weights
        sizes = np.abs(errors[..., 0])
        if not (total := importance @ np.nansum(sizes, axis=1)) > 0:
            return weights
        roughness = total / (importance @ (~np.isnan(sizes)).sum(axis=1)) / self.typical_error.mean()
        for _ in range(2):
            recent = _gram(errors, shares @ weights, shares, roughness * self.typical_error, importance)
            weights = _solve((1 - _RECENT_SHARE) * self.gram + _RECENT_SHARE * recent / (roughness * importance.sum()))
        return weights


def blended(forecasts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[origins, horizon, members] -> [origins, horizon]"""
    return np.einsum("ohm,hm->oh", forecasts, knot_weights(forecasts.shape[1], len(weights)) @ weights)


def _shares(horizon: int) -> np.ndarray:
    return knot_weights(horizon, KNOTS)[fitted_steps(horizon) - 1]


def _gram(
    errors: np.ndarray, weights: np.ndarray, shares: np.ndarray, typical: np.ndarray, importance: np.ndarray
) -> np.ndarray:
    errors = np.nan_to_num(errors).transpose(1, 0, 2)
    sizes = np.maximum(np.abs(errors @ weights[..., None]), _ERROR_FLOOR * typical[:, None, None])
    return np.einsum("hk,hmn->kmn", shares, (errors * (importance[:, None] / sizes)).transpose(0, 2, 1) @ errors)


def _solve(grams: np.ndarray) -> np.ndarray:
    """The loss is homogeneous, so the best weights with any positive sum are the best with a sum of one, scaled."""
    solutions, one = [], np.eye(grams.shape[1])
    for gram in grams:
        gram = gram / (gram.diagonal().mean() + 1e-30) * (1 + _SHRINKAGE * one) + 1e-7 * one
        weights = nnls(np.vstack([np.linalg.cholesky(gram).T, np.ones(len(one))]), np.r_[np.zeros(len(one)), 1])[0]
        solutions.append(weights / weights.sum())
    return np.array(solutions)
