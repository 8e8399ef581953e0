"""Selecting the terms of a target's linear model, where a table offers more than the budget allows."""

import numpy as np

from ...data.preprocessing import ModelInputs
from ...data.splits import stratified_sample
from .design import KNOTS, LagFeatures, fitted_steps, knot_weights, measured_changes
from .features import history_terms, history_values, horizon_terms, horizon_values

_MAX_HISTORY_TERMS = 96
_MAX_HORIZON_TERMS = 200
_SCREENED_ORIGINS = 2000
_PICKED_AT_ONCE = 4


def select_features(data: ModelInputs, target: int, origins: np.ndarray, budget: int) -> LagFeatures:
    """The terms that moved at `origins` and need at most `budget` weights."""
    schema, steps = data.schema, fitted_steps(data.schema.horizon)
    shares = knot_weights(schema.horizon, KNOTS)[steps - 1]
    sample = stratified_sample(origins, _SCREENED_ORIGINS)
    changes = np.nan_to_num(measured_changes(data, target, sample, steps, len(data.labels) - 1))

    ahead = horizon_terms(schema, target, int(origins[-1] - origins[0]))
    thinned = slice(None, None, max(1, len(ahead) // _MAX_HORIZON_TERMS))
    values = horizon_values(data.inputs, ahead, sample[thinned], steps)
    values = values.reshape(changes[thinned].size, len(ahead), order="F")
    kept = _screen(values, changes[thinned].T.reshape(-1, 1), min(_MAX_HORIZON_TERMS, budget // 2), 0)
    ahead, ahead_bounds = ahead[kept], _clip_bounds(values[:, kept])

    past = history_terms(schema, target, data.inputs.shape[1])
    values = history_values(data.inputs, past, sample)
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
