"""The ridge baseline: the linear model's terms, squared error, one penalty a target, and no adaptation."""

from typing import NamedTuple

import numpy as np

from ..data.preprocessing import ModelInputs
from ..data.splits import stratified_sample
from ..models.linear.features import LagFeatures, fitted_steps, measured_changes
from ..models.linear.fitting import select_features
from ..models.soft_sensor.kernels import trailing_means
from ..utils.threads import parallel_map

_PENALTIES = (1e-3, 1e-2, 1e-1, 1.0, 10.0)
_MAX_WEIGHTS = 700
_FITTED_ORIGINS = 2000


class Ridge(NamedTuple):
    terms: list[LagFeatures]
    weights: list[np.ndarray]

    def predict(self, data: ModelInputs, origins: np.ndarray) -> np.ndarray:
        """Scaled forecasts [origins, horizon, targets]."""
        steps = np.arange(1, data.schema.horizon + 1)
        changes = [terms.changes(data, origins, steps, weights) for terms, weights in zip(*self, strict=True)]
        return np.stack(changes, axis=-1) + data.inputs[origins, : len(changes)][:, None]


def ridge_estimates(data: ModelInputs, train: np.ndarray, validation: np.ndarray, origins: np.ndarray) -> np.ndarray:
    """[origins, 1, targets], for a horizon of 0: from the trailing means of all tags, the last results included."""
    train, columns = stratified_sample(train, _FITTED_ORIGINS), np.arange(min(data.inputs.shape[1], _MAX_WEIGHTS // 10))
    means = (
        trailing_means(data.inputs, columns, rows, 1).reshape(len(rows), -1) for rows in (train, validation, origins)
    )
    fitted, checked, wanted = (np.c_[each, np.ones(len(each))] for each in means)

    def estimate(labels: np.ndarray) -> np.ndarray:
        design, results = fitted[is_known := ~np.isnan(labels[train])], labels[train][is_known]
        gram = design.T @ design
        options = [
            np.linalg.solve(gram + each * len(design) * np.eye(len(gram)), design.T @ results) for each in _PENALTIES
        ]
        return wanted @ min(options, key=lambda weights: np.nansum(np.abs(checked @ weights - labels[validation])))

    return np.column_stack(list(map(estimate, data.labels.T[: len(data.schema.targets)])))[:, None]


def fit_ridge(data: ModelInputs, train: np.ndarray, validation: np.ndarray) -> Ridge:
    """Fitted on the `train` origins, with each target's penalty chosen on the `validation` origins."""
    steps, last_row = fitted_steps(data.schema.horizon), len(data.labels) - 1
    train = stratified_sample(train, _FITTED_ORIGINS)

    def fit_target(target: int) -> tuple[LagFeatures, np.ndarray]:
        terms = select_features(data, target, train, _MAX_WEIGHTS)
        changes = measured_changes(data, target, train, steps, last_row)
        moments = terms.design(data, train, steps).moments(changes, np.ones(len(steps)))
        actual = measured_changes(data, target, validation, steps, last_row)
        options = [moments.solve(penalty * moments.gram.diagonal() + 1e-9) for penalty in reversed(_PENALTIES)]
        errors = [np.nansum(np.abs(terms.changes(data, validation, steps, weights) - actual)) for weights in options]
        return terms, options[np.argmin(errors)]

    terms, weights = zip(*parallel_map(fit_target, range(len(data.schema.targets))), strict=True)
    return Ridge(list(terms), list(weights))
