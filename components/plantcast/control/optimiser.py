"""The plan that costs least by the model's own forecast.

Step responses make each round a linear programme. Its answer is tried on the whole model, kept only if the
true cost falls, and the next round corrects for what the responses missed.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag
from scipy.optimize import Bounds as Box
from scipy.optimize import LinearConstraint, milp

from ..errors import ModelError
from ..forecaster.context import ForecastContext
from .bounds import Bounds
from .linearisation import step_responses

_KNOTS, _SCORED_STEPS = 12, 60
_ROUNDS = 4
_STRIDES = (1.0, 0.5, 0.2)
_MIN_GAIN = 1e-3


class Goals(NamedTuple):
    """One value a goal; the edges may vary by step. A miss costs `weights` a plant unit, on average over the steps."""

    targets: np.ndarray
    low: np.ndarray
    high: np.ndarray
    weights: np.ndarray

    def misses(self, forecasts: np.ndarray) -> np.ndarray:
        """[steps, targets] -> [steps, goals]"""
        values = forecasts[:, self.targets]
        return np.abs(values - values.clip(self.low, self.high))

    def joined(self, other: "Goals") -> "Goals":
        """With `other`, whose edges are by step."""
        low, high = (
            np.hstack([np.tile(own, (len(more), 1)), more]) for own, more in zip(self[1:3], other[1:3], strict=True)
        )
        return Goals(np.r_[self.targets, other.targets], low, high, np.r_[self.weights, other.weights])


class Optimiser:
    """A plan ramps between knots, which lie closer at the near end. `moves` is [controls, knots], in scales."""

    def __init__(self, context: ForecastContext, plan: np.ndarray, bounds: list[Bounds]) -> None:
        self.context, self.start, self.bounds = context, plan.copy(), bounds
        self.columns = np.array([each.column for each in bounds])
        self.present, self.scales, self.rates = np.array([(each.present, each.scale, each.rate) for each in bounds]).T
        self.start[:, self.columns] = self.present
        horizon = context.schema.horizon
        self.knots = np.unique(np.round(np.linspace(1, np.sqrt(horizon), _KNOTS) ** 2))
        self.lengths = np.diff(self.knots, prepend=0)
        # [horizon, knots]: how much of each move is made by each step
        self.ramps = (1 - (self.knots - np.arange(1, horizon + 1)[:, None]) / self.lengths).clip(0, 1)
        self.scored = np.unique(np.linspace(0, horizon - 1, _SCORED_STEPS).round().astype(int))
        self.responses = step_responses(context, self.start, self.columns)
        lags = (self.scored[:, None] - np.arange(horizon) + 1).clip(0)
        delayed = np.pad(self.responses, ((0, 0), (1, 0), (0, 0)))[:, lags]
        # [scored steps, targets, controls, knots]
        self.slopes = np.einsum(
            "csht,hk,c->stck", delayed, np.diff(self.ramps, axis=0, prepend=0), self.scales, optimize=True
        )

        spans = np.array([each.span for each in bounds]) - self.present[:, None]
        furthest = self.rates[:, None] * self.knots
        self.lowest = np.minimum(spans[:, :1], furthest) / self.scales[:, None]
        self.highest = np.maximum(spans[:, 1:], -furthest) / self.scales[:, None]

    def best_plan(self, goals: Goals, move_cost: float) -> np.ndarray:
        def tried(moves: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            forecast = self.context.predict(self._plan(moves)).values[0]
            return goals.misses(forecast).mean(axis=0) @ goals.weights + move_cost * abs(moves).sum(), moves, forecast

        cost, moves, forecast = tried(np.diff(np.clip(0, self.lowest, self.highest), prepend=0))
        for _ in range(_ROUNDS):
            unmoved = forecast[self.scored] - np.tensordot(self.slopes, moves)
            direction = self._solve(goals, move_cost, unmoved) - moves
            attempts = (tried(moves + stride * direction) for stride in _STRIDES if abs(direction).max() > 1e-6)
            wanted = cost - _MIN_GAIN * min(cost, 1)  # most of a distant goal's cost can never be removed
            if (better := next((each for each in attempts if each[0] < wanted), None)) is None:
                break
            cost, moves, forecast = better
        return self._plan(moves)

    def _plan(self, moves: np.ndarray) -> np.ndarray:
        plan = self.start.copy()
        for bounds, wanted in zip(
            self.bounds, self.present[:, None] + self.scales[:, None] * moves @ self.ramps.T, strict=True
        ):
            # The solver meets its bounds only to a tolerance, and a ramp into the span may lag behind the rate.
            last = bounds.present
            for step, value in enumerate(wanted.clip(*bounds.span).tolist()):
                plan[step, bounds.column] = last = min(max(value, last - bounds.rate), last + bounds.rate)
        return plan

    def _solve(self, goals: Goals, move_cost: float, unmoved: np.ndarray) -> np.ndarray:
        """The variables are the moves up and down, then the weighted misses above and below."""
        slopes = self.slopes[:, goals.targets] * goals.weights[:, None, None]
        slopes = slopes.reshape(len(self.scored) * len(goals.targets), -1)
        slack, levels = sparse.identity(len(slopes)), block_diag(*[np.tri(len(self.knots))] * len(self.bounds))
        matrix = sparse.bmat([[slopes, -slopes, -slack, slack], [sparse.csr_array(levels), -levels, None, None]])
        edges = (np.broadcast_to(edge, (len(self.start), len(goals.targets))) for edge in (goals.low, goals.high))
        low, high = (((edge[self.scored] - unmoved[:, goals.targets]) * goals.weights).ravel() for edge in edges)
        largest = ((self.rates / self.scales)[:, None] * self.lengths).ravel()
        result = milp(
            np.repeat([max(move_cost, 1e-6), 1 / len(self.scored)], [2 * largest.size, 2 * len(slopes)]),
            constraints=LinearConstraint(matrix, np.r_[low, self.lowest.ravel()], np.r_[high, self.highest.ravel()]),
            bounds=Box(0, np.r_[largest, largest, np.full(2 * len(slopes), np.inf)]),
        )
        if result.x is None:
            raise ModelError(f"No plan was found ({result.message}). Check the size of the goals and their weights.")
        up, down = result.x[: 2 * largest.size].reshape(2, *self.lowest.shape)
        return up - down
