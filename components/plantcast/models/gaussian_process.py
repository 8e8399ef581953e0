"""A Gaussian process that regresses one target on the given planned tags and the time of day.

It stores only its kernel's scales. Each forecast conditions on a few hundred of the measurements given.
"""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from ..config import BaseSettings
from ..data.preprocessing import ModelInputs
from ..data.schema import TableSchema
from ..utils.state import State
from .component import BLOCK, MEMORY, OutOfFold, predict_blocks
from .gp_kernel import INITIAL_TIME_SCALES, Covariance
from .linear.features import history_values

_CONTEXT = 256  # measurements read before a block
_MIN_MEASUREMENTS = 16
_AVERAGED_ROWS = (2, 6, 18, 54)
_MAX_INPUT = 8.0
_FITTING_STEPS, _MAX_GRADIENT_NORM = 100, 30


@dataclass(frozen=True)
class GaussianProcess:
    kind: ClassVar[str] = "gaussian_process"
    history: ClassVar[int] = BLOCK + MEMORY + 2 + max(_AVERAGED_ROWS)
    scales: np.ndarray

    @property
    def n_parameters(self) -> int:
        return len(self.scales)

    @classmethod
    def fit(
        cls, data: ModelInputs, target: int, origins: np.ndarray, settings: BaseSettings, budget: int
    ) -> list[tuple[Self, OutOfFold]]:
        planned = len(data.given)
        inputs = planned * (1 + len(_AVERAGED_ROWS)) + 2 * bool(data.schema.grid.steps_a_day)
        scales = np.array([-1.5] * planned + [-3.0] * (2 * inputs - planned) + [*INITIAL_TIME_SCALES])
        if not (settings.analogues and planned and len(scales) <= budget):
            return []
        stop = max(origins[-1] - data.schema.delays[target], 0)
        member = cls(_fit_scales(scales, data, target, np.flatnonzero(~np.isnan(data.labels[:stop, target]))))
        return [(member, partial(predict_blocks, member, data, target))]

    def reads(self, data: ModelInputs) -> list[int]:
        return data.given

    def predict(self, data: ModelInputs, target: int, start: int, origins: np.ndarray) -> np.ndarray:
        """The leading part of a Cholesky factor is the factor of the leading rows, so one serves the whole block."""
        delay, horizon = data.schema.delays[target], data.schema.horizon
        first = max(start - MEMORY, 0)
        rows = first + np.flatnonzero(~np.isnan(data.labels[first : max(origins.max() - delay + 1, 0), target]))
        rows = np.concatenate([_thinned(rows[rows < start - delay]), rows[rows >= start - delay]])
        if not len(rows):
            return np.full((len(origins), horizon), np.nan)

        every = np.concatenate([rows, np.arange(origins.min() + 1, origins.max() + horizon + 1)])
        matrix = Covariance(self.scales, _inputs(data, every), every, len(rows)).matrix
        factor, values = cholesky(matrix[: len(rows)], lower=True, check_finite=False), _values(data, target, rows)
        known = np.column_stack([values - values[0], matrix[len(rows) :].T])
        solved = solve_triangular(factor, known, lower=True, check_finite=False)
        running = (solved[:, :1] * solved[:, 1:]).cumsum(axis=0) + values[0]

        counts = np.searchsorted(rows, origins - delay, side="right")[:, None]
        forecasts = running[counts - 1, (origins - origins.min())[:, None] + np.arange(horizon)]
        return np.where(counts >= _MIN_MEASUREMENTS, forecasts, np.nan)

    def to_state(self) -> State:
        return {"scales": self.scales}

    @classmethod
    def from_state(cls, state: State, schema: TableSchema) -> Self:
        return cls(state["scales"])


def _fit_scales(scales: np.ndarray, data: ModelInputs, target: int, rows: np.ndarray) -> np.ndarray:
    """Adam, with a random period of the measured `rows` at each step."""
    random, (mean, square) = np.random.default_rng(0), np.zeros((2, len(scales)))
    for step in range(_FITTING_STEPS if len(rows) > 1 else 0):
        earlier = rows[: _CONTEXT + random.integers(max(len(rows) - _CONTEXT, 1))]
        period = _thinned(earlier[earlier >= earlier[-1] - MEMORY])
        values = _values(data, target, period)
        gradient = Covariance(scales, _inputs(data, period), period, len(period)).loss_gradient(values - values[0])
        gradient *= min(_MAX_GRADIENT_NORM / (np.linalg.norm(gradient) + 1e-6), 1)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        rate = (0.27 - 0.25 * step / _FITTING_STEPS) / (1 - 0.9 ** (step + 1))
        scales = scales - rate * mean / (np.sqrt(square / (1 - 0.999 ** (step + 1))) + 1e-8)
    return scales


def _thinned(rows: np.ndarray) -> np.ndarray:
    """The latest of `rows` and ever fewer of the earlier ones, which cover more conditions at the same cost."""
    if len(rows) <= _CONTEXT:
        return rows
    skipped = ((len(rows) - _CONTEXT) * np.linspace(1, 0, _CONTEXT) ** 3).astype(int)
    return rows[np.arange(len(rows) - _CONTEXT, len(rows)) - skipped]


def _inputs(data: ModelInputs, rows: np.ndarray) -> np.ndarray:
    """[rows, inputs]: the planned tags, their trailing means, and the time of day."""
    planned = data.given
    terms = np.array([(column, 0, far, 1) for far in (0, *_AVERAGED_ROWS) for column in planned])
    values = history_values(data.inputs, terms, rows).reshape(len(rows), -1, len(planned)).astype(np.float64)
    values[:, 1:] += values[:, :1]
    values = values.reshape(len(rows), -1).clip(-_MAX_INPUT, _MAX_INPUT)
    if day := data.schema.grid.steps_a_day:
        angle = 2 * np.pi * ((data.step_numbers[0] + rows) % day) / day
        values = np.column_stack([values, 2 * np.sin(angle), 2 * np.cos(angle)])
    return values


def _values(data: ModelInputs, target: int, rows: np.ndarray) -> np.ndarray:
    """The measurements taken at `rows`, after cleaning."""
    return data.inputs[rows + data.schema.delays[target], target].astype(np.float64)
