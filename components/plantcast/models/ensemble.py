"""The base forecast: each target's linear model, blended with the other members that lower its error."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from ..config import BaseSettings
from ..data.preprocessing import ModelInputs
from ..data.schema import TableSchema
from ..utils.state import State
from ..utils.threads import parallel_map
from .budget import MAX_ENSEMBLE_PARAMETERS
from .component import MAX_BLOCKS, Member, blocks, sample_blocks
from .gaussian_process import GaussianProcess
from .linear.adaptive import AdaptiveLinear
from .linear.features import knot_weights

MEMBERS: list[type[Member]] = [AdaptiveLinear, GaussianProcess]

# A member's blend weights are its share of the forecast at the first and at the last step.
_BLEND_WEIGHTS = np.array(list(product((0.0, 0.2, 0.4, 0.6, 0.8, 1.0), repeat=2)))
_MIN_GAIN = 0.005  # a member that lowers the error by less is not worth its time


class BaseForecast(NamedTuple):
    values: np.ndarray  # [origins, horizon, targets], scaled
    recent_error: np.ndarray  # [origins, targets], as a multiple of the training error


@dataclass(frozen=True)
class Ensemble:
    """Both lists have an item for each target."""

    linear: list[AdaptiveLinear]
    others: list[list[tuple[Member, np.ndarray]]]  # members with their blend weights

    @property
    def n_parameters(self) -> int:
        blended = sum(member.n_parameters + len(weights) for each in self.others for member, weights in each)
        return blended + sum(member.n_parameters for member in self.linear)

    @property
    def history(self) -> int:
        return max(member.history for member in [*self.linear, *(member for each in self.others for member, _ in each)])

    def predict(self, data: ModelInputs, origins: np.ndarray) -> BaseForecast:
        values = np.empty((len(origins), data.schema.horizon, len(self.linear)), dtype=np.float32)
        recent_error = np.empty((len(origins), len(self.linear)))
        for (start, indices), (target, linear) in product(blocks(data, origins), enumerate(self.linear)):
            forecast, recent_error[indices, target] = linear.predict_with_error(data, target, start, origins[indices])
            for member, weights in self.others[target]:
                forecast = _blend(forecast, member.predict(data, target, start, origins[indices]), weights)
            values[indices, :, target] = forecast
        return BaseForecast(values, recent_error)

    def to_state(self) -> State:
        others = [
            [{"kind": member.kind, "blend_weights": weights, "state": member.to_state()} for member, weights in each]
            for each in self.others
        ]
        return {"linear": [member.to_state() for member in self.linear], "others": others}

    @classmethod
    def from_state(cls, state: State, schema: TableSchema) -> Self:
        kinds = {member.kind: member for member in MEMBERS}
        others = [
            [(kinds[saved["kind"]].from_state(saved["state"], schema), saved["blend_weights"]) for saved in each]
            for each in state["others"]
        ]
        return cls([AdaptiveLinear.from_state(each, schema) for each in state["linear"]], others)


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
    """The other members share up to a quarter of a target's budget, and the linear model gets the rest.

    Unless `for_network`, it leaves out the out-of-fold forecasts, which take most of its time.
    """
    targets, sample = range(len(data.schema.targets)), sample_blocks(data, origins)
    tuning = np.isin(sample, sample_blocks(data, sample, MAX_BLOCKS // 2))
    if not for_network:
        sample, tuning = sample[tuning], tuning[tuning]
    per_target, blend_size = budget // len(targets), _BLEND_WEIGHTS.shape[1]

    def fit_target(target: int) -> tuple[AdaptiveLinear, list[tuple[Member, np.ndarray]], np.ndarray]:
        candidates, used, kept = [], 0, []
        for kind in MEMBERS[1:]:
            if fitted := kind.fit(data, target, origins, settings, per_target // 4 - used - blend_size):
                candidates.append(fitted)
                used += fitted[0].n_parameters + blend_size
        linear, out_of_fold = AdaptiveLinear.fit(data, target, origins, settings, per_target - used)
        if not (candidates or for_network):
            return linear, [], np.zeros((len(sample), data.schema.horizon))
        forecasts, actual = out_of_fold(sample), data.labels_after(sample[tuning])[..., target]
        for member, out_of_fold in candidates:
            tried = out_of_fold(sample[tuning])
            errors = [np.nansum(np.abs(_blend(forecasts[tuning], tried, each) - actual)) for each in _BLEND_WEIGHTS]
            if min(errors) < errors[0] * (1 - _MIN_GAIN):
                kept.append((member, weights := _BLEND_WEIGHTS[np.argmin(errors)]))
                forecasts = _blend(forecasts, tried if tuning.all() else out_of_fold(sample), weights)
        return linear, kept, forecasts

    linear, others, forecasts = zip(*parallel_map(fit_target, targets), strict=True)
    return FittedEnsemble(Ensemble(list(linear), list(others)), sample, np.stack(forecasts, axis=-1).astype(np.float32))


def _blend(forecast: np.ndarray, other: np.ndarray, weights: np.ndarray) -> np.ndarray:
    knots = knot_weights(forecast.shape[1], len(weights))
    return forecast + np.nan_to_num(other - forecast) * (knots @ weights[: knots.shape[1]])
