"""The base forecast: each target's linear model, blended with the other members that lower its error."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..data.preprocessing import ModelInputs
from ..data.schema import TableSchema
from ..utils.state import State
from .analogues import Analogues
from .blend import RECENT, STRIDE, UPDATE, Blend, blended
from .component import BLOCK, Member, blocks
from .gaussian_process import GaussianProcess
from .level import RecentMedian
from .linear.adaptive import AdaptiveLinear
from .linear.features import fitted_steps, knot_weights
from .ratio import Ratio
from .soft_sensor.sensor import SoftSensor

# Beside the linear model. Where the budget is short, the earlier ones come first.
MEMBERS: list[type[Member]] = [GaussianProcess, Analogues, Ratio, RecentMedian]


class BaseForecast(NamedTuple):
    values: np.ndarray  # [origins, horizon, targets], scaled
    error_scale: np.ndarray  # [origins, targets]: in proportion to the error to expect


@dataclass(frozen=True)
class TargetModel:
    """One target's members. With a horizon of 0 there is only a soft sensor."""

    linear: AdaptiveLinear | None
    others: tuple[Member, ...] = ()
    blend: Blend | None = None  # of the linear model and the others
    is_adaptive: bool = False  # whether the blend follows recent errors
    sensor: tuple[SoftSensor, np.ndarray] | None = None  # and how far the linear forecast moves to its estimate

    @property
    def n_parameters(self) -> int:
        own = sum(each.n_parameters for each in self._parts) + (self.blend.weights[:, 1:].size if self.blend else 0)
        return own + (len(self.sensor[1]) if self.sensor else 0)

    @property
    def history(self) -> int:
        return max(each.history for each in self._parts) + (RECENT + UPDATE + BLOCK) * self.is_adaptive

    @property
    def _parts(self) -> list[AdaptiveLinear | Member | SoftSensor]:
        return [each for each in (self.linear, *self.others, self.sensor and self.sensor[0]) if each]

    def predict(self, data: ModelInputs, target: int, origins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The forecasts [origins, steps], and the error scale."""
        if not self.linear:
            assert self.sensor
            estimates, error_scale = self.sensor[0].estimate(data, target, origins)
            return estimates[:, None], error_scale
        every = np.union1d(origins, recent_origins(data, origins)) if self.is_adaptive else np.unique(origins)
        (forecasts, error_scale), wanted = self.member_forecasts(data, target, every), every.searchsorted(origins)
        if self.blend and self.is_adaptive:
            return adaptively_blended(self.blend, data, target, every, forecasts, wanted), error_scale[wanted]
        return blended(forecasts[wanted], self.blend.weights if self.blend else np.ones((1, 1))), error_scale[wanted]

    def member_forecasts(self, data: ModelInputs, target: int, origins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[origins, horizon, members], and the error scale."""
        linear, error_scale = self.linear, np.empty(len(origins))
        assert linear
        forecasts = np.empty((len(origins), data.schema.horizon, 1 + len(self.others)), np.float32)
        estimates = self.sensor[0].estimate(data, target, origins)[0] if self.sensor else np.empty(0)
        for start, indices in blocks(data, origins):
            rows, weights = origins[indices], linear.adapted_weights(data, target, start)
            forecast, error_scale[indices] = linear.predict_with_error(data, target, start, rows)
            if self.sensor:
                first_step = estimates[indices] + linear.first_step_ahead(data, rows, weights)
                forecast = moved_towards(forecast, first_step, self.sensor[1])
            others = [
                member.predict(data, target, start, rows)
                + linear.control_effects(data, rows, weights, member.reads(data))
                for member in self.others
            ]
            forecasts[indices] = side_by_side(forecast, others)
        return forecasts, error_scale

    def to_state(self) -> State:
        return {
            "linear": self.linear and self.linear.to_state(),
            "others": [{"kind": member.kind, "state": member.to_state()} for member in self.others],
            "blend": self.blend and self.blend._asdict(),
            "is_adaptive": self.is_adaptive,
            "sensor": self.sensor and {"state": self.sensor[0].to_state(), "blend_weights": self.sensor[1]},
        }

    @classmethod
    def from_state(cls, state: State, schema: TableSchema) -> Self:
        kinds, sensor, blend = {member.kind: member for member in MEMBERS}, state["sensor"], state["blend"]
        return cls(
            state["linear"] and AdaptiveLinear.from_state(state["linear"], schema),
            tuple(kinds[saved["kind"]].from_state(saved["state"], schema) for saved in state["others"]),
            blend and Blend(blend["weights"], blend["gram"], blend["typical_error"]),
            state["is_adaptive"],
            sensor and (SoftSensor.from_state(sensor["state"], schema), sensor["blend_weights"]),
        )


@dataclass(frozen=True)
class Ensemble:
    targets: list[TargetModel]

    @property
    def n_parameters(self) -> int:
        return sum(each.n_parameters for each in self.targets)

    @property
    def history(self) -> int:
        return max(each.history for each in self.targets)

    def predict(self, data: ModelInputs, origins: np.ndarray) -> BaseForecast:
        forecasts = (each.predict(data, target, origins) for target, each in enumerate(self.targets))
        values, scales = zip(*forecasts, strict=True)
        return BaseForecast(np.stack(values, axis=-1).astype(np.float32), np.column_stack(scales))

    def to_state(self) -> State:
        return {"targets": [each.to_state() for each in self.targets]}

    @classmethod
    def from_state(cls, state: State, schema: TableSchema) -> Self:
        return cls([TargetModel.from_state(each, schema) for each in state["targets"]])


def side_by_side(linear: np.ndarray, others: list[np.ndarray]) -> np.ndarray:
    """The linear forecast stands in where a member has none."""
    return np.stack([linear, *(np.where(np.isnan(each), linear, each) for each in others)], axis=-1)


def moved_towards(forecast: np.ndarray, first_step: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """By `weights` of the way at the first and the last step. A plan's effect stays what it was."""
    knots = knot_weights(forecast.shape[1], len(weights))
    return forecast + np.nan_to_num(first_step - forecast[:, 0])[:, None] * (knots @ weights[: knots.shape[1]])


def recent_origins(data: ModelInputs, origins: np.ndarray) -> np.ndarray:
    """Those whose errors an adaptive blend reads for `origins`."""
    updates = np.unique(origins - data.step_numbers[origins] % UPDATE)
    rows = np.unique(updates[:, None] - np.arange(STRIDE, RECENT, STRIDE))
    return rows[rows >= 0]


def adaptively_blended(
    blend: Blend, data: ModelInputs, target: int, origins: np.ndarray, forecasts: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    """For the indices `wanted` of the sorted `origins`, which hold their recent origins too."""
    horizon, delay = data.schema.horizon, data.schema.delays[target]
    steps, values = fitted_steps(horizon), np.empty((len(wanted), horizon))
    errors = forecasts[:, steps - 1] - data.labels[origins[:, None] + steps, target, None]
    updates = origins[wanted] - data.step_numbers[origins[wanted]] % UPDATE
    for update in np.unique(updates):
        recent = np.arange(*origins.searchsorted([update - RECENT + 1, update]))
        recent = recent[(update - origins[recent]) % STRIDE == 0]
        ages, is_due = update - origins[recent], updates == update
        known = np.where((steps + delay <= ages[:, None])[..., None], errors[recent], np.nan)
        values[is_due] = blended(forecasts[wanted[is_due]], blend.adapted(known, ages, horizon))
    return values
