"""The ridge baseline: the linear path's terms, squared error, one penalty a target, and no adaptation."""

from typing import NamedTuple

import numpy as np

from ..data.preprocessing import Prepared
from ..data.splits import spread_out
from ..models.linear import Terms, fitted_steps, measured_changes
from ..threads import side_by_side
from .terms import choose_terms

_PENALTIES = (1e-3, 1e-2, 1e-1, 1.0, 10.0)
_MOST_WEIGHTS = 700
_FITTED_ORIGINS = 2000


class Ridge(NamedTuple):
    terms: list[Terms]
    weights: list[np.ndarray]

    def predict(self, data: Prepared, origins: np.ndarray) -> np.ndarray:
        """Scaled forecasts [origins, horizon, targets]."""
        steps = np.arange(1, data.layout.horizon + 1)
        changes = [terms.changes(data, origins, steps, weights) for terms, weights in zip(*self, strict=True)]
        return np.stack(changes, axis=-1) + data.inputs[origins, : len(changes)][:, None]


def fit_ridge(data: Prepared, train: np.ndarray, validation: np.ndarray) -> Ridge:
    """Fitted on the `train` origins, with each target's penalty chosen on the `validation` origins."""
    steps, last_row = fitted_steps(data.layout.horizon), len(data.labels) - 1
    train = spread_out(train, _FITTED_ORIGINS)

    def fit_target(target: int) -> tuple[Terms, np.ndarray]:
        terms = choose_terms(data, target, train, _MOST_WEIGHTS)
        changes = measured_changes(data, target, train, steps, last_row)
        moments = terms.design(data, train, steps).moments(changes, np.ones(len(steps)))
        actual = measured_changes(data, target, validation, steps, last_row)
        options = [moments.solve(penalty * moments.gram.diagonal() + 1e-9) for penalty in reversed(_PENALTIES)]
        errors = [np.nansum(np.abs(terms.changes(data, validation, steps, weights) - actual)) for weights in options]
        return terms, options[np.argmin(errors)]

    terms, weights = zip(*side_by_side(fit_target, range(len(data.layout.targets))), strict=True)
    return Ridge(list(terms), list(weights))
