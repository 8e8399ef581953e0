"""The identified step responses of each target to each control, and what they add to the forecast of a plan."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri

from ..data.preprocessing import ModelInputs
from ..data.schema import TableSchema
from ..models.budget import MAX_RESPONSE_PARAMETERS
from ..utils.state import State

BAND = 0.9  # the chance that a band claims to hold the true response
_CURVED_DEVIATION = 0.3  # as a share of what a curvature adds: a parabola is only an approximation
_ARRAYS = ("lags", "curves", "lower", "upper", "curvatures", "ranges")


def response_length(schema: TableSchema) -> int:
    """How many steps a response is followed for. Its gain is its value there."""
    return max(4 * schema.horizon, 64)


def response_lags(schema: TableSchema) -> np.ndarray:
    """The lags at which responses are stored. They lie closer at the near end, and thin out to fit the budget."""
    pairs = max(len(schema.controls) * len(schema.targets), 1)
    count = int(np.clip(MAX_RESPONSE_PARAMETERS // pairs - 1, 3, 32))
    within = np.linspace(0, np.sqrt(schema.steps - 1), count - count // 4) ** 2
    beyond = np.geomspace(schema.steps, response_length(schema), count // 4 + 1)[-max(count // 4, 1) :]
    return np.unique(np.round(np.concatenate([within, beyond]))).astype(int)


def response_parameters(schema: TableSchema) -> int:
    return len(schema.controls) * len(schema.targets) * (len(response_lags(schema)) + 1)


@dataclass(frozen=True)
class Responses:
    """Scaled. At lag 0 the control has just moved. A control u acts as u + curvature * u^2."""

    schema: TableSchema
    lags: np.ndarray
    curves: np.ndarray  # [controls, targets, lags]
    lower: np.ndarray  # the band, like `curves`
    upper: np.ndarray
    curvatures: np.ndarray  # [controls, targets]
    ranges: np.ndarray  # [controls, 2]: where each was trained; outside, its effect goes on in a straight line
    applied: tuple[str, ...]  # the controls whose plans act through these responses, and not through a direct model
    contradictions: tuple[str, ...] = ()  # between the plant file and the records

    @property
    def n_parameters(self) -> int:
        return self.curves.size + self.curvatures.size

    def by_step(self, values: np.ndarray, count: int) -> np.ndarray:
        """Values at the stored lags, such as `curves`, at each of the first `count` lags."""
        shares = np.array([np.interp(np.arange(count), self.lags, one) for one in np.eye(len(self.lags))])
        return values @ shares

    def effects(self, data: ModelInputs) -> np.ndarray:
        """[rows, targets]: what the controls add. What comes after the horizon is the ensemble's to learn."""
        total = np.zeros((len(data.inputs), len(self.schema.targets)))
        for control, target, acting, _ in self._acting(data):
            moves = np.convolve(acting - acting[0], self._impulses[control, target])[: len(acting)]
            total[:, target] += moves + acting[0] * self._impulses[control, target].sum()
        return total

    def without_effects(self, data: ModelInputs, effects: np.ndarray) -> ModelInputs:
        """The disturbances: each target as it would have been, had the controls stood still."""
        inputs, labels, rows = data.inputs.copy(order="F"), data.labels.copy(order="F"), np.arange(len(effects))
        for target, effect in enumerate(effects.T):
            last_sample = np.maximum.accumulate(np.where(np.isnan(labels[:, target]), 0, rows))
            inputs[:, target] -= effect[last_sample[(rows - self.schema.delays[target]).clip(0)]]
            labels[:, target] -= effect
        return replace(data, inputs=inputs, labels=labels)

    def deviations(self, data: ModelInputs, origins: np.ndarray) -> np.ndarray:
        """[origins, horizon, targets]: the standard deviation that the bands give the effect of later moves."""
        horizon = self.schema.horizon
        variances, waits = np.zeros((len(origins), horizon, len(self.schema.targets))), np.arange(horizon)
        waits = waits - waits[:, None]  # [step of the move, step of its effect]
        curves, rows = self.by_step(self.curves, horizon), origins[:, None] + np.arange(horizon + 1)
        for control, target, acting, curved in self._acting(data):
            for values, by_lag in ((acting, self._deviations), (curved, _CURVED_DEVIATION * curves)):
                variances[..., target] += (np.diff(values[rows]) @ np.triu(by_lag[control, target][waits])) ** 2
        return np.sqrt(variances)

    def _acting(self, data: ModelInputs) -> list[tuple[int, int, np.ndarray, np.ndarray]]:
        """For each pair with a response: the control as it acts on that target, and the curved part of that."""
        found = []
        for control in map(self.schema.controls.index, self.applied):
            values = data.inputs[:, self.schema.planned_columns.start + control].astype(float)
            inside = values.clip(*self.ranges[control])
            for target in np.flatnonzero(self.upper[control].any(axis=1) | self.lower[control].any(axis=1)).tolist():
                curved = self.curvatures[control, target] * inside * (2 * values - inside)
                found.append((control, target, values + curved, curved))
        return found

    @cached_property
    def _impulses(self) -> np.ndarray:
        return np.diff(self.by_step(self.curves, self.schema.horizon), prepend=0)

    @cached_property
    def _deviations(self) -> np.ndarray:
        return self.by_step(self.upper - self.lower, self.schema.horizon) / (2 * ndtri(0.5 + BAND / 2))

    def to_state(self) -> State:
        arrays = self.lags, self.curves, self.lower, self.upper, self.curvatures, self.ranges
        return dict(zip(_ARRAYS, arrays, strict=True)) | {
            "applied": self.applied,
            "contradictions": self.contradictions,
        }

    @classmethod
    def from_state(cls, state: State, schema: TableSchema) -> Self:
        lags, curves, lower, upper, curvatures, ranges = (state[key] for key in _ARRAYS)
        applied, contradictions = tuple(state["applied"]), tuple(state["contradictions"])
        return cls(schema, lags, curves, lower, upper, curvatures, ranges, applied, contradictions)
