"""Forecasts of one target from earlier times when the planned tags and the clock stood alike.

A Gaussian process over a few hundred measurements, with kernels for a nonlinear and a linear
answer to the plan, for drift and for noise. It keeps no records: only the kernels' scales are fitted.
"""

from typing import NamedTuple

import numpy as np
import torch

from ..data.layout import Layout
from ..data.preprocessing import Prepared
from .linear import MEMORY
from .terms import history_values

CONTEXT = 256  # measurements read before the first origin
_FEWEST_MEASUREMENTS = 16
AVERAGED_ROWS = (2, 6, 18, 54)
_LARGEST_INPUT = 8.0
# Log variances and time constants: the plan's steady and fading effect, smooth and rough drift, noise.
_INITIAL_TIME_SCALES = (-1.0, -2.0, 5.0, -3.0, 2.0, -2.0, 5.0, -4.0)


def initial_scales(layout: Layout) -> torch.Tensor:
    """Logarithms: each input's nonlinear relevance, then its linear one, then the time scales."""
    planned = len(layout.planned)
    inputs = planned * (1 + len(AVERAGED_ROWS)) + 2 * bool(layout.grid.steps_a_day)
    return torch.tensor([-1.5] * planned + [-3.0] * (2 * inputs - planned) + [*_INITIAL_TIME_SCALES]).double()


def context(rows: np.ndarray) -> np.ndarray:
    """The latest of `rows` and ever fewer of the earlier ones, which cover more conditions at the same cost."""
    if len(rows) <= CONTEXT:
        return rows
    skipped = ((len(rows) - CONTEXT) * np.linspace(1, 0, CONTEXT) ** 3).astype(int)
    return rows[np.arange(len(rows) - CONTEXT, len(rows)) - skipped]


def conditions(data: Prepared, rows: np.ndarray) -> torch.Tensor:
    """[rows, inputs]: the planned tags, their trailing means, and the time of day."""
    planned = range(data.layout.planned_columns.start, data.layout.planned_columns.stop)
    terms = np.array([(column, 0, far, 1) for far in (0, *AVERAGED_ROWS) for column in planned])
    values = history_values(data.inputs, terms, rows).reshape(len(rows), -1, len(planned)).astype(np.float64)
    values[:, 1:] += values[:, :1]
    values = values.reshape(len(rows), -1).clip(-_LARGEST_INPUT, _LARGEST_INPUT)
    if day := data.layout.grid.steps_a_day:
        angle = 2 * np.pi * ((data.step_numbers[0] + rows) % day) / day
        values = np.column_stack([values, 2 * np.sin(angle), 2 * np.cos(angle)])
    return torch.from_numpy(values)


def observations(data: Prepared, target: int, rows: np.ndarray) -> torch.Tensor:
    """The cleaned values of the measurements taken at `rows`, so that a spike is not believed."""
    return torch.from_numpy(data.inputs[rows + data.layout.delays[target], target]).double()


def covariance(scales: torch.Tensor, inputs: torch.Tensor, rows: np.ndarray, measured: int) -> torch.Tensor:
    """[rows, measured]: of each row with the first `measured` rows, which also carry noise."""
    width = inputs.shape[1]
    nonlinear, linear, time_scales = scales.exp().split([width, width, len(_INITIAL_TIME_SCALES)])
    steady, fading, fading_time, smooth, smooth_time, rough, rough_time, noise = time_scales
    inputs = inputs - inputs[0]
    near, along = inputs * nonlinear, inputs * linear
    lengths = near.square().sum(1)
    distance = torch.addmm(lengths[:, None] + lengths[:measured], near, near[:measured].T, alpha=-2)
    distance = distance.clamp(min=1e-12).sqrt()

    lags = torch.from_numpy(np.abs(rows[:, None] - rows[:measured]))
    lag = torch.arange(int(rows.max() - rows.min()) + 1, dtype=scales.dtype)
    effect = steady + fading * torch.exp(-lag / fading_time)
    drift = 1 + smooth * (1 + lag / smooth_time) * torch.exp(-lag / smooth_time) + rough * torch.exp(-lag / rough_time)
    matrix = torch.addmm(drift.take(lags), along, along[:measured].T)
    matrix = matrix + (1 + distance) * torch.exp(-distance) * effect.take(lags)
    matrix.diagonal().add_(noise + 1e-6)
    return matrix


class Analogues(NamedTuple):
    scales: np.ndarray
    shares: np.ndarray  # its part of the base forecast at the first and at the last step

    def predict(self, data: Prepared, target: int, start: int, origins: np.ndarray) -> np.ndarray:
        """[origins, horizon] for origins from row `start` on; NaN for one with too little to go by.

        The leading part of a Cholesky factor is the factor of the leading rows, so one serves them all.
        """
        delay, horizon = data.layout.delays[target], data.layout.horizon
        first = max(start - MEMORY, 0)
        rows = first + np.flatnonzero(~np.isnan(data.labels[first : max(origins.max() - delay + 1, 0), target]))
        rows = np.concatenate([context(rows[rows < start - delay]), rows[rows >= start - delay]])
        if not len(rows):
            return np.full((len(origins), horizon), np.nan)

        ahead = np.arange(origins.min() + 1, origins.max() + horizon + 1)
        every = np.concatenate([rows, ahead])
        matrix = covariance(torch.from_numpy(self.scales), conditions(data, every), every, len(rows))
        factor = torch.linalg.cholesky(matrix[: len(rows)])
        values = observations(data, target, rows)
        known = torch.cat([(values - values[0])[:, None], matrix[len(rows) :].T], dim=1)
        solved = torch.linalg.solve_triangular(factor, known, upper=False)
        running = (solved[:, :1] * solved[:, 1:]).cumsum(0).numpy() + values[0].item()

        counts = np.searchsorted(rows, origins - delay, side="right")[:, None]
        forecasts = running[counts - 1, (origins - origins.min())[:, None] + np.arange(horizon)]
        return np.where(counts >= _FEWEST_MEASUREMENTS, forecasts, np.nan)
