"""Fitting a target's linear model: selecting its terms, and fitting their weights for absolute error."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ...data.preprocessing import ModelInputs
from ...data.splits import stratified_sample
from .features import (
    KNOTS,
    LagFeatures,
    absolute_error_importance,
    fitted_steps,
    history_terms,
    history_values,
    horizon_terms,
    horizon_values,
    knot_weights,
    measured_changes,
    medians_for,
    typical_error,
)
from .least_squares import Design, Moments

_MAX_HISTORY_TERMS = 96
_MAX_HORIZON_TERMS = 200
_SCREENED_ORIGINS = 2000
_PICKED_AT_ONCE = 4
_FITTED_ORIGINS = 4096
_FOLDS = 5
_FIRST_PENALTY, _MIN_PENALTY, _PRUNING_PENALTY = 0.03, 1e-4, 10.0  # as shares of a term's mean square
_MEASUREMENT_WORTH = 0.5  # in independent observations: errors are correlated in time
_EVIDENCE_ROUNDS = 6


def select_features(
    data: ModelInputs, target: int, origins: np.ndarray, budget: int, medians: bool = True
) -> LagFeatures:
    """The terms that moved at `origins` and need at most `budget` weights."""
    schema, steps = data.schema, fitted_steps(data.schema.horizon)
    shares = knot_weights(schema.horizon, KNOTS)[steps - 1]
    sample = stratified_sample(origins, _SCREENED_ORIGINS)
    changes = np.nan_to_num(measured_changes(data, target, sample, steps, len(data.labels) - 1))

    ahead = horizon_terms(schema, target, int(origins[-1] - origins[0]), data.given)
    thinned = slice(None, None, max(1, len(ahead) // _MAX_HORIZON_TERMS))
    values = horizon_values(data.inputs, ahead, sample[thinned], steps)
    values = values.reshape(changes[thinned].size, len(ahead), order="F")
    kept = _screen(values, changes[thinned].T.reshape(-1, 1), min(_MAX_HORIZON_TERMS, budget // 2), 0)
    ahead, ahead_bounds = ahead[kept], _clip_bounds(values[:, kept])

    past = history_terms(data, target, medians)
    values = history_values(data.inputs, past, sample, medians=medians_for(data, past))
    most = min(_MAX_HISTORY_TERMS, (budget - len(ahead)) // shares.shape[1])
    kept = _screen(values, changes @ shares, most, first=int((past[:, 0] == target).sum()))
    return LagFeatures(past[kept], ahead, np.concatenate([_clip_bounds(values[:, kept]), ahead_bounds]))


def _screen(values: np.ndarray, response: np.ndarray, most: int, first: int) -> np.ndarray:
    """The `first` columns, then greedily those that best explain what the chosen ones leave."""
    sizes = np.sqrt(np.einsum("ij,ij->j", values, values))
    moving = np.flatnonzero(sizes > 1e-6)
    if len(moving) <= most:
        return moving
    chosen = moving[moving < first][:most]
    while len(chosen) < most:
        basis = values[:, chosen] / sizes[chosen]
        left = response - basis @ np.linalg.solve(basis.T @ basis + 1e-3 * np.eye(len(chosen)), basis.T @ response)
        fit = np.square(left.T.astype(np.float32) @ values).sum(axis=0)[moving] / np.square(sizes[moving])
        fit[np.isin(moving, chosen)] = -1
        best = np.argsort(-fit, kind="stable")[: min(_PICKED_AT_ONCE, most - len(chosen))]
        chosen = np.concatenate([chosen, moving[best]])
    return np.sort(chosen)


def _clip_bounds(values: np.ndarray) -> np.ndarray:
    """Three times the largest ordinary value: room to extrapolate, but not to follow a broken sensor."""
    sizes = np.sort(np.abs(values.T), axis=1)
    usual = sizes[:, int(0.998 * (sizes.shape[1] - 1))]
    return (3 * np.where(usual > 1e-6, usual, sizes[:, -1])).astype(np.float32)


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
    """Weights share a penalty when they read one column in one way: level, history, plan or earlier days.

    Each median has its own.
    """
    past, ahead = terms.history_terms, terms.horizon_terms
    history = np.where(past[:, 3] == 0, -past[:, 2], 4 * past[:, 0] + (past[:, 2] > 0))
    horizon = 4 * ahead[:, 0] + 2 + (ahead[:, 3] > 0)
    return np.unique(np.concatenate([np.tile(history, design.shares.shape[1]), horizon]), return_inverse=True)[1]


def _by_evidence(moments: Moments, groups: np.ndarray, observations: float) -> np.ndarray:
    """MacKay's updates: a group keeps a low penalty only while the data shows that its weights are not zero."""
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
    return (kept, Design(design.history[:, past], design.horizon.T[ahead].T, design.shares), relative[useful])
