"""Fitting a target's linear model for absolute error. Each tag's ridge penalty maximises the marginal likelihood."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ...data.preprocessing import ModelInputs
from ...data.splits import stratified_sample
from .design import LagFeatures, absolute_error_importance, fitted_steps, measured_changes, typical_error
from .least_squares import Design, Moments

_FITTED_ORIGINS = 4096
_FOLDS = 5
_FIRST_PENALTY, _MIN_PENALTY, _PRUNING_PENALTY = 0.03, 1e-4, 10.0  # as shares of a term's mean square
_MEASUREMENT_WORTH = 0.5  # in independent observations: errors are correlated in time
_EVIDENCE_ROUNDS = 6


class LinearFit(NamedTuple):
    features: LagFeatures
    weights: np.ndarray
    gram: np.ndarray
    penalty: np.ndarray
    typical_error: np.ndarray


class _Folds(NamedTuple):
    """The moments of consecutive folds of the origins, and how much each fold counts."""

    moments: list[Moments]
    totals: np.ndarray

    @classmethod
    def of(cls, design: Design, changes: np.ndarray, importance: np.ndarray, parts: list[slice]) -> "_Folds":
        moments = [design.at(part).moments(changes[part], importance[part]) for part in parts]
        return cls(moments, np.array([importance[part][~np.isnan(changes[part])].sum() for part in parts]))

    def without(self, fold: int | None = None) -> Moments:
        shares = np.where(np.arange(len(self.totals)) == fold, 0, self.totals)
        return Moments.mix(self.moments, shares / max(shares.sum(), 1e-30))


def fit_weights(
    data: ModelInputs, target: int, origins: np.ndarray, terms: LagFeatures
) -> tuple[LinearFit, dict[int, LinearFit]]:
    """The fit on all origins, and one without each fold of them, by the fold's first origin."""
    steps, sample = fitted_steps(data.schema.horizon), stratified_sample(origins, _FITTED_ORIGINS)
    changes = measured_changes(data, target, sample, steps, len(data.labels) - 1)
    design = terms.design(data, sample, steps)
    moments = design.moments(changes, 1 / typical_error(changes))
    errors = changes - terms.changes(data, sample, steps, moments.solve(_FIRST_PENALTY * _mean_squares(moments)))
    moments = design.moments(changes, absolute_error_importance(errors, typical_error(errors)))

    # Windows overlap, so each measurement counts once, however many of them hold it.
    measured = int(np.count_nonzero(~np.isnan(data.labels[origins[0] + 1 : origins[-1] + steps[-1] + 1, target])))
    relative = _by_evidence(
        moments, _groups(terms, design), _MEASUREMENT_WORTH * max(min(measured, 4 * len(sample)), 1)
    )
    errors = changes - terms.changes(data, sample, steps, moments.solve(relative * _mean_squares(moments)))
    typical = typical_error(errors)

    terms, design, relative = _pruned(terms, design, relative)
    edges = np.unique(np.linspace(0, len(sample), _FOLDS + 1).astype(int))
    parts = [slice(*pair) for pair in pairwise(edges)]
    folds = _Folds.of(design, changes, absolute_error_importance(errors, typical), parts)
    penalty = relative * _mean_squares(folds.without())

    def fit_without(fold: int | None) -> LinearFit:
        pooled = folds.without(fold)
        return LinearFit(terms, pooled.solve(penalty), pooled.gram, penalty, typical)

    return fit_without(None), {int(sample[part.start]): fit_without(fold) for fold, part in enumerate(parts)}


def _mean_squares(moments: Moments) -> np.ndarray:
    return moments.gram.diagonal().astype(np.float64) + 1e-9


def _groups(terms: LagFeatures, design: Design) -> np.ndarray:
    """Weights share a penalty when they read one column in one way: level, history, plan or earlier days."""
    past, ahead = terms.history_terms, terms.horizon_terms
    history = 4 * past[:, 0] + (past[:, 2] > 0)
    horizon = 4 * ahead[:, 0] + 2 + (ahead[:, 3] > 0)
    return np.unique(np.concatenate([np.tile(history, design.shares.shape[1]), horizon]), return_inverse=True)[1]


def _by_evidence(moments: Moments, groups: np.ndarray, observations: float) -> np.ndarray:
    """MacKay's updates: a group keeps a low penalty only while the data pins its weights away from zero."""
    squares, relative = _mean_squares(moments), np.full(len(groups), _FIRST_PENALTY)
    for _ in range(_EVIDENCE_ROUNDS if len(groups) else 0):
        inverse = lapack.dtrtri(moments.factor(relative * squares), lower=1, overwrite_c=1)[0]
        weights = inverse.T @ (inverse @ moments.cross)
        determined = np.bincount(groups, 1 - relative * squares * np.einsum("ij,ij->j", inverse, inverse))
        wanted = determined * moments.error(weights) / observations
        relative = (wanted / (np.bincount(groups, squares * weights**2) + 1e-30)).clip(_MIN_PENALTY, 1e3)[groups]
    return relative


def _pruned(terms: LagFeatures, design: Design, relative: np.ndarray) -> tuple[LagFeatures, Design, np.ndarray]:
    """Without the terms whose penalty leaves them no weight."""
    useful = relative < _PRUNING_PENALTY
    count = len(terms.history_terms)
    past, ahead = useful[:count], useful[count * design.shares.shape[1] :]
    kept = LagFeatures(
        terms.history_terms[past], terms.horizon_terms[ahead], terms.clip_bounds[np.concatenate([past, ahead])]
    )
    return (
        kept,
        Design(design.history[:, past], design.horizon.T[ahead].T, design.shares),
        relative[useful],
    )
