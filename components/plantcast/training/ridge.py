"""The ridge baseline: the linear model's terms, squared error, one penalty a target, and no adaptation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..data.preprocessing import ModelInputs
from ..data.splits import stratified_sample
from ..models.linear.adaptive import AdaptiveLinear
from ..models.linear.features import fitted_steps, measured_changes, typical_error
from ..models.linear.fitting import select_features
from ..models.soft_sensor.kernels import trailing_means
from ..utils.threads import parallel_map

_PENALTIES = (1e-3, 1e-2, 1e-1, 1.0, 10.0)
_MAX_WEIGHTS = 700
_FITTED_ORIGINS = 2000


class Ridge(NamedTuple):
    models: list[AdaptiveLinear]

    def predict(self, data: ModelInputs, origins: np.ndarray) -> np.ndarray:
        """Scaled forecasts [origins, horizon, targets]."""
        steps = np.arange(1, data.schema.horizon + 1)
        changes = [each.features.changes(data, origins, steps, each.weights) for each in self.models]
        return np.stack(changes, axis=-1) + data.inputs[origins, : len(changes)][:, None]


def ridge_estimates(
    data: ModelInputs, train: np.ndarray, validation: np.ndarray, origins: np.ndarray, refit: np.ndarray | None = None
) -> np.ndarray:
    """[origins, 1, targets], for a horizon of 0: from the trailing means of all tags, the last results included.

    The penalty that `validation` chooses is used on the `refit` origins, if there are any.
    """
    train, refit = (stratified_sample(each, _FITTED_ORIGINS) for each in (train, train if refit is None else refit))
    columns = np.arange(min(data.inputs.shape[1], _MAX_WEIGHTS // 10))
    means = (
        trailing_means(data.inputs, columns, rows, 1).reshape(len(rows), -1)
        for rows in (train, validation, refit, origins)
    )
    fitted, checked, refitted, wanted = (np.c_[each, np.ones(len(each))] for each in means)

    def solve(design: np.ndarray, results: np.ndarray, penalty: float) -> np.ndarray:
        design, results = design[is_known := ~np.isnan(results)], results[is_known]
        return np.linalg.solve(design.T @ design + penalty * len(design) * np.eye(design.shape[1]), design.T @ results)

    def estimate(labels: np.ndarray) -> np.ndarray:
        errors = [
            np.nansum(np.abs(checked @ solve(fitted, labels[train], each) - labels[validation])) for each in _PENALTIES
        ]
        return wanted @ solve(refitted, labels[refit], _PENALTIES[np.argmin(errors)])

    return np.column_stack(list(map(estimate, data.labels.T[: len(data.schema.targets)])))[:, None]


def fit_ridge(data: ModelInputs, train: np.ndarray, validation: np.ndarray, medians: bool = True) -> Ridge:
    """Fitted on the `train` origins, with each target's penalty chosen on the `validation` origins."""
    targets = range(len(data.schema.targets))
    return Ridge(parallel_map(lambda target: best_ridge(data, target, train, validation, medians=medians)[1], targets))


def best_ridge(
    data: ModelInputs,
    target: int,
    train: np.ndarray,
    validation: np.ndarray,
    budget: int = _MAX_WEIGHTS,
    medians: bool = True,
) -> tuple[float, AdaptiveLinear]:
    steps, penalties = fitted_steps(data.schema.horizon), _PENALTIES[::-1]
    actual = measured_changes(data, target, validation, steps, len(data.labels) - 1)
    options = ridge_models(data, target, train, penalties, budget, medians)
    errors = [
        np.nansum(np.abs(each.features.changes(data, validation, steps, each.weights) - actual)) for each in options
    ]
    return penalties[np.argmin(errors)], options[np.argmin(errors)]


def ridge_models(
    data: ModelInputs,
    target: int,
    train: np.ndarray,
    penalties: Sequence[float],
    budget: int = _MAX_WEIGHTS,
    medians: bool = True,
) -> list[AdaptiveLinear]:
    """One for each penalty. They do not adapt."""
    steps, train = fitted_steps(data.schema.horizon), stratified_sample(train, _FITTED_ORIGINS)
    terms = select_features(data, target, train, min(budget, _MAX_WEIGHTS), medians)
    changes = measured_changes(data, target, train, steps, len(data.labels) - 1)
    moments, models = terms.design(data, train, steps).moments(changes, np.ones(len(steps))), []
    for share in penalties:
        weights = moments.solve(penalty := share * moments.gram.diagonal() + 1e-9)
        typical = typical_error(changes - terms.changes(data, train, steps, weights))
        models.append(AdaptiveLinear(terms, weights, moments.gram, penalty, typical, adaptation=0.0))
    return models
