"""Fitting a target's linear path for absolute error, with a penalty for each tag's terms found from the evidence."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, lapack

from ..data.preprocessing import Prepared
from ..data.splits import spread_out
from ..models.linear import (
    Design,
    LinearPath,
    Moments,
    Terms,
    absolute_error_importance,
    fitted_steps,
    measured_changes,
)

_FITTED_ORIGINS = 4096
_FOLDS = 5
_FIRST_PENALTY, _LEAST_PENALTY, _PRUNING_PENALTY = 0.03, 1e-4, 30.0  # as shares of a term's mean square
_EVIDENCE_ROUNDS = 6


class FittedPath(NamedTuple):
    path: LinearPath
    # Paths that each left out the origins from one row up to the next one's, to forecast those honestly.
    folds: list[tuple[int, LinearPath]]


def fit_linear_path(data: Prepared, target: int, origins: np.ndarray, terms: Terms) -> FittedPath:
    steps, sample = fitted_steps(data.layout.horizon), spread_out(origins, _FITTED_ORIGINS)
    changes = measured_changes(data, target, sample, steps, len(data.labels) - 1)
    design = terms.design(data, sample, steps)
    moments = design.moments(changes, 1 / typical_error(changes))
    errors = changes - design.apply(moments.solve(_FIRST_PENALTY * _mean_squares(moments)))
    importance = absolute_error_importance(errors, typical_error(errors))

    # Windows overlap, so each measurement counts once, however many of them hold it.
    measured = np.count_nonzero(~np.isnan(data.labels[origins[0] + 1 : origins[-1] + steps[-1] + 1, target]))
    moments = design.moments(changes, importance)
    relative = _penalties(moments, _groups(terms, design), min(int(measured), 4 * len(sample)))
    errors = changes - design.apply(moments.solve(relative * _mean_squares(moments)))
    typical = typical_error(errors)
    importance = absolute_error_importance(errors, typical)

    terms, design, relative = _pruned(terms, design, relative)
    parts = np.array_split(np.arange(len(sample)), min(_FOLDS, len(sample)))
    totals = [float(importance[part][~np.isnan(changes[part])].sum()) for part in parts]
    by_fold = [
        Design(design.history[part], design.horizon[part], design.shares).moments(changes[part], importance[part])
        for part in parts
    ]

    def path_without(fold: int | None) -> LinearPath:
        shares = np.array([0 if index == fold else total for index, total in enumerate(totals)], dtype=np.float32)
        shares /= max(shares.sum(), 1e-30)
        pooled = Moments(*(np.tensordot(shares, np.array(each), 1) for each in zip(*by_fold, strict=True)))  # type: ignore[arg-type]
        return LinearPath(terms, pooled.solve(penalty), pooled.gram, penalty, typical)

    penalty = relative * np.average([_mean_squares(each) for each in by_fold], axis=0, weights=np.add(totals, 1e-30))
    return FittedPath(
        path_without(None), [(int(sample[part[0]]), path_without(fold)) for fold, part in enumerate(parts)]
    )


def typical_error(errors: np.ndarray) -> np.ndarray:
    """The mean absolute error at each step, drawn to the overall one where few were measured."""
    sizes, counts = np.nansum(np.abs(errors), axis=0), np.count_nonzero(~np.isnan(errors), axis=0)
    overall = max(sizes.sum() / max(counts.sum(), 1), 1e-6)
    return ((sizes + overall) / (counts + 1)).astype(np.float32)


def _mean_squares(moments: Moments) -> np.ndarray:
    return moments.gram.diagonal().astype(np.float64) + 1e-9


def _groups(terms: Terms, design: Design) -> np.ndarray:
    """Weights share a penalty when they read one column in one way: level, history, plan or earlier days."""
    past, ahead = terms.history_terms, terms.horizon_terms
    history = 4 * past[:, 0] + (past[:, 2] > 0)
    horizon = 4 * ahead[:, 0] + 2 + (ahead[:, 3] > 0)
    return np.unique(np.concatenate([np.tile(history, design.shares.shape[1]), horizon]), return_inverse=True)[1]


def _penalties(moments: Moments, groups: np.ndarray, observations: int) -> np.ndarray:
    """MacKay's updates: a group keeps a low penalty only while the data pins its weights away from zero."""
    squares, relative = _mean_squares(moments), np.full(len(groups), _FIRST_PENALTY)
    gram = moments.gram.astype(np.float64)
    for _ in range(_EVIDENCE_ROUNDS if len(groups) else 0):
        factor = cholesky(gram + np.diag(relative * squares), lower=True, check_finite=False)
        inverse = lapack.dtrtri(factor, lower=1)[0]
        weights = inverse.T @ (inverse @ moments.cross)
        determined = np.bincount(groups, 1 - relative * squares * np.square(inverse).sum(axis=0))
        noise = max(moments.square - 2 * weights @ moments.cross + weights @ gram @ weights, 1e-12)
        wanted = determined * noise / observations / (np.bincount(groups, squares * weights**2) + 1e-30)
        relative = wanted.clip(_LEAST_PENALTY, 1e3)[groups]
    return relative


def _pruned(terms: Terms, design: Design, relative: np.ndarray) -> tuple[Terms, Design, np.ndarray]:
    """Without the terms whose penalty leaves them no weight."""
    useful = relative < _PRUNING_PENALTY
    count = len(terms.history_terms)
    past, ahead = useful[:count], useful[count * design.shares.shape[1] :]
    kept = Terms(terms.history_terms[past], terms.horizon_terms[ahead], terms.reach[np.concatenate([past, ahead])])
    return kept, Design(design.history[:, past], design.horizon[..., ahead], design.shares), relative[useful]
