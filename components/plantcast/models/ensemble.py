"""The base forecast: each target's linear model, blended with the other members that lower its error."""

from dataclasses import dataclass
from itertools import chain, product
from typing import Any, NamedTuple, Self

import numpy as np

from ..config import BaseSettings
from ..data.preprocessing import ModelInputs
from ..data.schema import TableSchema
from ..data.splits import stratified_sample
from ..utils.state import State
from ..utils.threads import parallel_map
from .budget import MAX_ENSEMBLE_PARAMETERS
from .component import MAX_BLOCKS, Member, blocks, sample_blocks
from .gaussian_process import GaussianProcess
from .linear.adaptive import AdaptiveLinear
from .linear.features import knot_weights
from .soft_sensor.fitting import fit_soft_sensor, usual_gap
from .soft_sensor.sensor import SoftSensor

MEMBERS: list[type[Member]] = [AdaptiveLinear, GaussianProcess]

# A member's blend weights are its share of the forecast at the first and at the last step.
_BLEND_WEIGHTS = np.array(list(product((0.0, 0.2, 0.4, 0.6, 0.8, 1.0), repeat=2)))
_SOFT_SENSOR_ORIGINS = 1500
_STALE = 2  # steps: a target whose last result is usually as old gets a soft sensor
_MIN_GAIN = 0.005  # a member that lowers the error by less is not worth its time


class BaseForecast(NamedTuple):
    values: np.ndarray  # [origins, horizon, targets], scaled
    error_scale: np.ndarray  # [origins, targets]: in proportion to the error to expect


@dataclass(frozen=True)
class Ensemble:
    """Each list has an item for each target. With a horizon of 0 there are only soft sensors."""

    linear: list[AdaptiveLinear]
    others: list[list[tuple[Member, np.ndarray]]]  # members with their blend weights
    sensors: list[tuple[SoftSensor, np.ndarray] | None]  # and how far the linear forecast moves to their estimate

    @property
    def n_parameters(self) -> int:
        blended = sum(member.n_parameters + len(weights) for member, weights in self._blended)
        return blended + sum(member.n_parameters for member in self.linear)

    @property
    def history(self) -> int:
        return max([member.history for member in self.linear] + [member.history for member, _ in self._blended])

    @property
    def _blended(self) -> list[tuple[Member | SoftSensor, np.ndarray]]:
        return [*chain(*self.others), *filter(None, self.sensors)]

    def predict(self, data: ModelInputs, origins: np.ndarray) -> BaseForecast:
        values = np.empty((len(origins), data.schema.steps, len(self.sensors)), dtype=np.float32)
        estimates, error_scale = np.empty((2, len(origins), len(self.sensors)))
        for target, sensor in enumerate(self.sensors):
            if sensor:
                estimates[:, target], error_scale[:, target] = sensor[0].estimate(data, target, origins)
        if not self.linear:
            return BaseForecast(estimates[:, None].astype(np.float32), error_scale)
        for (start, indices), (target, linear) in product(blocks(data, origins), enumerate(self.linear)):
            forecast, error_scale[indices, target] = linear.predict_with_error(data, target, start, origins[indices])
            if sensor := self.sensors[target]:
                ahead = linear.first_step_ahead(data, origins[indices], linear.adapted_weights(data, target, start))
                forecast = _blend(forecast, _starting_from(forecast, estimates[indices, target] + ahead), sensor[1])
            for member, weights in self.others[target]:
                forecast = _blend(forecast, member.predict(data, target, start, origins[indices]), weights)
            values[indices, :, target] = forecast
        return BaseForecast(values, error_scale)

    def to_state(self) -> State:
        others = [
            [{"kind": member.kind, "blend_weights": weights, "state": member.to_state()} for member, weights in each]
            for each in self.others
        ]
        sensors = [each and {"state": each[0].to_state(), "blend_weights": each[1]} for each in self.sensors]
        return {"linear": [member.to_state() for member in self.linear], "others": others, "sensors": sensors}

    @classmethod
    def from_state(cls, state: State, schema: TableSchema) -> Self:
        kinds = {member.kind: member for member in MEMBERS}
        others = [
            [(kinds[saved["kind"]].from_state(saved["state"], schema), saved["blend_weights"]) for saved in each]
            for each in state["others"]
        ]
        sensors = [
            each and (SoftSensor.from_state(each["state"], schema), each["blend_weights"]) for each in state["sensors"]
        ]
        return cls([AdaptiveLinear.from_state(each, schema) for each in state["linear"]], others, sensors)


class FittedEnsemble(NamedTuple):
    ensemble: Ensemble
    origins: np.ndarray  # a sample of the training origins
    out_of_fold: np.ndarray  # [origins, horizon, targets]: the forecasts that a network learns to correct


def fit_ensemble(
    data: ModelInputs,
    origins: np.ndarray,
    settings: BaseSettings,
    budget: int = MAX_ENSEMBLE_PARAMETERS,
    for_network: bool = True,
) -> FittedEnsemble:
    """A soft sensor gets up to half of a target's budget, the other members a quarter, and the linear model the rest.

    Unless `for_network`, it leaves out the out-of-fold forecasts, which take most of its time.
    """
    if not data.schema.horizon:
        return _fit_soft_sensors(data, origins, budget)
    targets, sample = range(len(data.schema.targets)), sample_blocks(data, origins)
    tuning = np.isin(sample, sample_blocks(data, sample, MAX_BLOCKS // 2))
    if not for_network:
        sample, tuning = sample[tuning], tuning[tuning]
    per_target, blend_size = budget // len(targets), _BLEND_WEIGHTS.shape[1]

    def fit_target(target: int) -> tuple[AdaptiveLinear, list[tuple[Member, np.ndarray]], Any, np.ndarray]:
        candidates, used, kept, sensor = [], 0, [], None
        for kind in MEMBERS[1:]:
            if fitted := kind.fit(data, target, origins, settings, per_target // 4 - used - blend_size):
                candidates.append(fitted)
                used += fitted[0].n_parameters + blend_size
        stop = int(origins[-1]) + data.schema.horizon + 1
        is_stale = data.schema.delays[target] + (usual_gap(data, target, stop) - 1) / 2 >= _STALE
        soft = (
            fit_soft_sensor(data, target, stop, per_target // 2)
            if is_stale and settings.linear and per_target > 100
            else None
        )
        used += soft[0].n_parameters + blend_size if soft else 0
        linear, out_of_fold = AdaptiveLinear.fit(data, target, origins, settings, per_target - used)
        if not (candidates or soft or for_network):
            return linear, [], None, np.zeros((len(sample), data.schema.horizon))
        forecasts, actual = out_of_fold(sample), data.labels_after(sample[tuning])[..., target]
        if soft:
            moved = _starting_from(forecasts, soft[1](sample) + linear.first_step_ahead(data, sample, linear.weights))
            if (weights := _best_blend(forecasts[tuning], moved[tuning], actual)) is not None:
                sensor, forecasts = (soft[0], weights), _blend(forecasts, moved, weights)
        for member, out_of_fold in candidates:
            if (weights := _best_blend(forecasts[tuning], tried := out_of_fold(sample[tuning]), actual)) is not None:
                kept.append((member, weights))
                forecasts = _blend(forecasts, tried if tuning.all() else out_of_fold(sample), weights)
        return linear, kept, sensor, forecasts

    linear, others, sensors, forecasts = map(list, zip(*parallel_map(fit_target, targets), strict=True))
    return FittedEnsemble(Ensemble(linear, others, sensors), sample, np.stack(forecasts, axis=-1).astype(np.float32))


def _fit_soft_sensors(data: ModelInputs, origins: np.ndarray, budget: int) -> FittedEnsemble:
    count, sample = len(data.schema.targets), stratified_sample(origins, _SOFT_SENSOR_ORIGINS)

    def fit_target(target: int) -> tuple[SoftSensor, np.ndarray]:
        sensor, out_of_fold = fit_soft_sensor(data, target, int(origins[-1]) + 1, budget // count)
        return sensor, out_of_fold(sample)

    sensors, estimates = zip(*parallel_map(fit_target, range(count)), strict=True)
    ensemble = Ensemble([], [], [(sensor, np.empty(0)) for sensor in sensors])
    return FittedEnsemble(ensemble, sample, np.column_stack(estimates)[:, None].astype(np.float32))


def _starting_from(forecast: np.ndarray, first_step: np.ndarray) -> np.ndarray:
    """Moved as a whole, so that a plan's effect stays what it was."""
    return forecast + (first_step - forecast[:, 0])[:, None]


def _best_blend(forecast: np.ndarray, other: np.ndarray, actual: np.ndarray) -> np.ndarray | None:
    errors = [np.nansum(np.abs(_blend(forecast, other, each) - actual)) for each in _BLEND_WEIGHTS]
    return _BLEND_WEIGHTS[np.argmin(errors)] if min(errors) < errors[0] * (1 - _MIN_GAIN) else None


def _blend(forecast: np.ndarray, other: np.ndarray, weights: np.ndarray) -> np.ndarray:
    knots = knot_weights(forecast.shape[1], len(weights))
    return forecast + np.nan_to_num(other - forecast) * (knots @ weights[: knots.shape[1]])
