"""Choosing the few tags, of perhaps hundreds, that a target's one-step model needs beside the controls."""

import numpy as np

from ..data.splits import stratified_sample
from ..models.linear.features import history_values
from .signals import Signals, lag_edges, lag_sums, residuals

_BINS = ((0, 0), (1, 2), (2, 4), (4, 12))
_MAX_SAMPLES = 4000
_PICKS_WITHOUT_CONTROLS, _PICKS_WITH_CONTROLS = 2, 3
_MIN_SHARE = 0.005  # of the variance that is left


def predictors(signals: Signals, inputs: np.ndarray, target: int, excluded: set[int]) -> list[int]:
    """The columns whose past best predicts the target's next change. `inputs` are as forecasts read them.

    The first are picked without the controls, since a control that follows a disturbance would hide it.
    """
    samples, excluded = signals.samples(target), excluded | {target, *signals.controls}
    candidates = np.array([each for each in np.flatnonzero(signals.spread) if each not in excluded], dtype=int)
    chosen = stratified_sample(np.flatnonzero(samples.usable), _MAX_SAMPLES)
    if not len(candidates) or len(chosen) < 30:
        return []
    rows, changes = samples.rows[chosen], samples.changes[chosen]
    terms = np.array([(column, near, far, 1) for column in candidates for near, far in _BINS])
    features = history_values(inputs, terms, rows - 1).astype(float).reshape(len(rows), len(candidates), -1)
    edges = lag_edges(1, 32, 1.6 if len(rows) > 100 * len(signals.controls) else 4.0)
    basis = [samples.own_lags(edges)[chosen]]
    controls = [lag_sums(signals.filled(column), rows, edges) for column in signals.controls]

    picked: list[int] = []
    for added, picks in (([], _PICKS_WITHOUT_CONTROLS), (controls, _PICKS_WITH_CONTROLS)):
        basis += added
        for _ in range(picks):
            shares = _explained_shares(changes, features, np.hstack(basis))
            freedom = len(rows) - sum(each.shape[1] for each in basis)
            best = int(shares.argmax())
            if shares[best] < _MIN_SHARE or shares[best] * freedom < 20 + 2 * np.log(len(candidates)):
                break
            picked.append(int(candidates[best]))
            basis.append(features[:, best])
    return [column for column in dict.fromkeys(picked) if not _is_set_point(signals, column, target)]


def _explained_shares(values: np.ndarray, features: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The partial R squared of each group of `features` [rows, groups, bins]."""
    left = residuals(np.column_stack([values, features.reshape(len(values), -1)]), basis)
    values, own = left[:, 0], left[:, 1:].reshape(features.shape).transpose(1, 2, 0)
    cross, floor = own @ values, 1e-6 * np.square(features).sum(axis=0)[:, None] + 1e-12
    weights = np.linalg.solve(own @ own.transpose(0, 2, 1) + floor * np.eye(len(_BINS)), cross[..., None])
    return (weights[..., 0] * cross).sum(axis=1) / (values @ values + 1e-30)


def _is_set_point(signals: Signals, column: int, target: int) -> bool:
    """It rests, and the target tracks it in plant units. It acts only through a control, and would take its credit."""
    if not signals.rests(column) or np.isnan(signals.measured(column)).mean() > 0.5:
        return False
    center, spread = signals.preprocessor.statistics[:2]
    gaps = (signals.measured(target) * spread[target] + center[target]) - (
        signals.filled(column) * spread[column] + center[column]
    )
    return bool(np.nanmedian(np.abs(gaps)) < 0.5 * spread[target])
