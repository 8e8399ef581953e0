"""Choosing the terms of a target's linear path, where a table offers more than fit."""

import numpy as np

from ..data.preprocessing import Prepared
from ..data.splits import spread_out
from ..models.linear import KNOTS, Terms, fitted_steps, knot_shares, measured_changes
from ..models.terms import history_terms, history_values, horizon_terms, horizon_values

_MOST_HISTORY_TERMS = 96
_MOST_HORIZON_TERMS = 200
_SCREENED_ORIGINS = 2000
_PICKED_AT_ONCE = 4


def choose_terms(data: Prepared, target: int, origins: np.ndarray, most_weights: int) -> Terms:
    """Terms that moved at `origins` and need at most `most_weights` weights."""
    layout, steps = data.layout, fitted_steps(data.layout.horizon)
    shares = knot_shares(layout.horizon, KNOTS)[steps - 1]
    sample = spread_out(origins, _SCREENED_ORIGINS)
    changes = np.nan_to_num(measured_changes(data, target, sample, steps, len(data.labels) - 1))

    ahead = horizon_terms(layout, target, int(origins[-1] - origins[0]))
    thinned = slice(None, None, max(1, len(ahead) // _MOST_HORIZON_TERMS))
    values = horizon_values(data.inputs, ahead, sample[thinned], steps)
    values = values.reshape(changes[thinned].size, len(ahead), order="F")
    kept = _screen(values, changes[thinned].T.reshape(-1, 1), min(_MOST_HORIZON_TERMS, most_weights // 2), 0)
    ahead, ahead_reach = ahead[kept], _reach(values[:, kept])

    past = history_terms(layout, target, data.inputs.shape[1])
    values = history_values(data.inputs, past, sample)
    most = min(_MOST_HISTORY_TERMS, (most_weights - len(ahead)) // shares.shape[1])
    kept = _screen(values, changes @ shares, most, first=int((past[:, 0] == target).sum()))
    return Terms(past[kept], ahead, np.concatenate([_reach(values[:, kept]), ahead_reach]))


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


def _reach(values: np.ndarray) -> np.ndarray:
    """Three times the largest ordinary value: room to extrapolate, but not to follow a broken sensor."""
    sizes = np.sort(np.abs(values.T), axis=1)
    usual = sizes[:, int(0.998 * (sizes.shape[1] - 1))]
    return (3 * np.where(usual > 1e-6, usual, sizes[:, -1])).astype(np.float32)
