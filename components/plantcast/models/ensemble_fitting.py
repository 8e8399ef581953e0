"""Fitting the base forecast. The blend is fitted on forecasts that were made out of fold."""

from dataclasses import replace
from itertools import product

import numpy as np

from ..config import BaseSettings
from ..data.preprocessing import ModelInputs
from ..data.splits import stratified_sample
from ..utils.threads import parallel_map
from . import ensemble
from .blend import KNOTS, STRIDE, Blend, blended
from .budget import MAX_ENSEMBLE_PARAMETERS
from .component import BLOCK, Member, OutOfFold
from .ensemble import Ensemble, TargetModel, adaptively_blended, moved_towards, side_by_side
from .linear.adaptive import AdaptiveLinear
from .linear.features import fitted_steps
from .soft_sensor.fitting import fit_soft_sensor, usual_gap

_SENSOR_WEIGHTS = np.array(list(product((0.0, 0.2, 0.4, 0.6, 0.8, 1.0), repeat=2)))
_STALE = 2  # steps: a target whose last result is usually as old gets a soft sensor
_MIN_GAIN = 0.005  # what lowers the error by less is not worth its time
_MIN_WEIGHT = 0.04
_RUNS, _RUN_ROWS = 16, 5 * BLOCK  # an adaptive blend can be judged only on consecutive origins


def fit_ensemble(
    data: ModelInputs, origins: np.ndarray, settings: BaseSettings, budget: int = MAX_ENSEMBLE_PARAMETERS
) -> Ensemble:
    """A soft sensor gets up to half of a target's budget, the other members a quarter, the linear model the rest."""
    count = len(data.schema.targets)
    return Ensemble(
        parallel_map(lambda target: _fit_target(data, target, origins, settings, budget // count), range(count))
    )


def _fit_target(
    data: ModelInputs, target: int, origins: np.ndarray, settings: BaseSettings, budget: int
) -> TargetModel:
    stop = int(origins[-1]) + data.schema.horizon + 1
    if not data.schema.horizon:
        return TargetModel(None, sensor=(fit_soft_sensor(data, target, stop, budget)[0], np.empty(0)))
    candidates: list[tuple[Member, OutOfFold]] = []
    used, soft = 0, None
    for kind in ensemble.MEMBERS:
        for member, out_of_fold in kind.fit(data, target, origins, settings, budget // 4 - used - KNOTS):
            if used + member.n_parameters + KNOTS <= budget // 4:
                candidates.append((member, out_of_fold))
                used += member.n_parameters + KNOTS
    is_stale = data.schema.delays[target] + (usual_gap(data, target, stop) - 1) / 2 >= _STALE
    if is_stale and settings.linear and budget > 100:
        soft = fit_soft_sensor(data, target, stop, budget // 2)
        used += soft[0].n_parameters + _SENSOR_WEIGHTS.shape[1]
    linear, linear_out_of_fold = AdaptiveLinear.fit(data, target, origins, settings, budget - used)
    model = TargetModel(linear)
    if not (candidates or soft):
        return model

    sample = _sample_runs(data, origins, is_dense := usual_gap(data, target, stop) <= 1)
    forecast, actual = linear_out_of_fold(sample), data.labels_after(sample)[..., target]
    if soft:
        first_step = soft[1](sample) + linear.first_step_ahead(data, sample, linear.weights)
        errors = [np.nansum(np.abs(moved_towards(forecast, first_step, each) - actual)) for each in _SENSOR_WEIGHTS]
        if min(errors) < errors[0] * (1 - _MIN_GAIN):
            weights = _SENSOR_WEIGHTS[np.argmin(errors)]
            model, forecast = replace(model, sensor=(soft[0], weights)), moved_towards(forecast, first_step, weights)
    others = [
        out_of_fold(sample) + linear.control_effects(data, sample, linear.weights, member.reads(data))
        for member, out_of_fold in candidates
    ]
    model = replace(model, others=tuple(member for member, _ in candidates))
    return _with_blend(
        model, data, target, sample, side_by_side(forecast, others), bool(settings.adaptation and is_dense)
    )


def _with_blend(
    model: TargetModel, data: ModelInputs, target: int, origins: np.ndarray, forecasts: np.ndarray, may_adapt: bool
) -> TargetModel:
    """With only the members that get a weight, and none if the linear model does as well alone."""
    horizon, actual = data.schema.horizon, data.labels_after(origins)[..., target]
    errors = (forecasts - actual[..., None])[:, fitted_steps(horizon) - 1]
    kept = np.r_[0, 1 + np.flatnonzero(Blend.fit(errors, horizon).weights[:, 1:].max(axis=0) >= _MIN_WEIGHT)]
    blend, forecasts = Blend.fit(errors[..., kept], horizon), forecasts[..., kept]
    options = [forecasts[..., 0], blended(forecasts, blend.weights)]
    if may_adapt and len(kept) > 1:
        options.append(adaptively_blended(blend, data, target, origins, forecasts, np.arange(len(origins))))
    best = np.argmin([np.nansum(np.abs(each - actual)) * (1 + _MIN_GAIN) ** rank for rank, each in enumerate(options)])
    others = tuple(model.others[index - 1] for index in kept[1:])
    return (
        replace(model, others=others, blend=blend, is_adaptive=bool(best == 2)) if best else replace(model, others=())
    )


def _sample_runs(data: ModelInputs, origins: np.ndarray, is_dense: bool) -> np.ndarray:
    """Each block costs an adaptation, so a long history is sampled in runs of whole blocks."""
    runs = data.step_numbers[origins] // _RUN_ROWS
    origins = origins[np.isin(runs, stratified_sample(np.unique(runs), _RUNS))]
    if not is_dense:  # a fixed stride would lock onto the lab's schedule
        return stratified_sample(origins, _RUNS * _RUN_ROWS // STRIDE)
    strided = origins[data.step_numbers[origins] % STRIDE == 0]
    return strided if len(strided) >= _RUN_ROWS else origins
