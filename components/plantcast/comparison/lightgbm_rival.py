"""LightGBM as a rival: one model a target, of its change at any step, fitted for absolute error."""

import lightgbm as lgb
import numpy as np

from ..data.preprocessing import ModelInputs
from ..models.linear.features import history_terms, history_values, horizon_terms, horizon_values
from ..utils.threads import parallel_map
from .fold import Fold

_PAIRS, _MAX_TREES, _PATIENCE = 30_000, 500, 30
_MAX_TERMS = 300
_SETTINGS = {"objective": "l1", "learning_rate": 0.08, "min_data_in_leaf": 40, "feature_fraction": 0.5, "max_bin": 63}
_QUIET = {"num_threads": 1, "verbose": -1, "deterministic": True, "force_col_wise": True}


def lightgbm(fold: Fold, level: float) -> list[np.ndarray]:
    """The number of trees is chosen on validation, and they are then fitted on all records before the fold."""
    data, dataset, steps = fold.data, fold.dataset, fold.dataset.schema.lead_steps

    def forecast(target: int) -> np.ndarray:
        periods = dataset.origins(dataset.split.train), dataset.origins(dataset.split.validation), fold.fitted_origins
        train, validation, whole = (_pairs(data, target, origins) for origins in periods)
        stopping = lgb.early_stopping(_PATIENCE, verbose=False)
        trees = lgb.train(_SETTINGS | _QUIET, train, _MAX_TREES, [validation], callbacks=[stopping]).best_iteration
        booster = lgb.train(_SETTINGS | _QUIET, whole, max(trees, 1))
        changes = [booster.predict(_features(data, target, fold.origins, step), num_threads=1) for step in steps]
        return np.column_stack(changes) + data.inputs[fold.origins, target, None]

    return [fold.in_plant_units(np.stack(parallel_map(forecast, range(len(data.schema.targets))), axis=-1))]


def _pairs(data: ModelInputs, target: int, origins: np.ndarray) -> lgb.Dataset:
    """A sample of the measured pairs of an origin and a step."""
    random, features, changes = np.random.default_rng(0), [], []
    for step in data.schema.lead_steps:
        measured = origins[~np.isnan(data.labels[origins + step, target])]
        rows = random.permutation(measured)[: _PAIRS // data.schema.steps]
        features.append(_features(data, target, rows, step))
        changes.append(data.labels[rows + step, target] - data.inputs[rows, target])
    return lgb.Dataset(np.vstack(features), np.concatenate(changes), params=_SETTINGS | _QUIET)


def _features(data: ModelInputs, target: int, origins: np.ndarray, step: int) -> np.ndarray:
    """The step, the time of day, each tag's level, the linear model's terms, and the plan's levels."""
    terms, day = history_terms(data, target, with_medians=False), data.schema.grid.steps_a_day or 1
    parts = [np.full(len(origins), step), (data.step_numbers[origins] + step) % day, data.inputs[origins]]
    parts += [history_values(data.inputs, terms[:_MAX_TERMS], origins)]
    if step:
        ahead = horizon_terms(data.schema, target, len(data.inputs), data.given)
        parts += [horizon_values(data.inputs, ahead, origins, np.array([step]))[:, 0]]
    return np.column_stack([*parts, data.inputs[(origins + step)[:, None], data.given]]).astype(np.float32)
