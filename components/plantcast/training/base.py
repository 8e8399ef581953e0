"""Fitting the base forecast, and forecasting the training origins as if they had been held out."""

from itertools import product
from typing import NamedTuple

import numpy as np
import torch

from ..config import BaseSettings
from ..data.preprocessing import Prepared
from ..data.splits import spread_out
from ..models.analogues import Analogues, conditions, covariance, initial_scales, observations
from ..models.base import BLOCK, Base, analogue_forecast, blend, linear_forecast
from ..models.budget import MOST_IN_BASE
from ..models.linear import LinearPath
from ..threads import side_by_side
from .linear_path import fit_linear_path
from .terms import choose_terms

_MOST_BLOCKS = 160
_MOST_ORIGINS = 6144
_KERNEL_STEPS, _KERNEL_MEASUREMENTS = 100, 256
_SHARES = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
_LEAST_GAIN = 0.005  # analogues that add less are not worth their time


class FittedBase(NamedTuple):
    base: Base
    origins: np.ndarray
    forecasts: np.ndarray  # [origins, horizon, targets], by linear paths that left these origins out


def fit_base(data: Prepared, origins: np.ndarray, settings: BaseSettings, most: int = MOST_IN_BASE) -> FittedBase:
    layout = data.layout
    room = most // len(layout.targets)
    kernel_size = len(initial_scales(len(layout.planned))) + 2
    with_analogues = settings.analogues and bool(layout.planned) and kernel_size <= room // 4
    reserved = kernel_size if with_analogues else 0
    pool = _from_few_blocks(data, origins)

    def fit_target(target: int) -> tuple[LinearPath, Analogues | None, np.ndarray]:
        terms = choose_terms(data, target, origins, room - reserved if settings.linear else 0)
        path, folds = fit_linear_path(data, target, origins, terms)
        by_fold = np.split(pool, np.searchsorted(pool, [first for first, _ in folds[1:]]))
        forecasts = np.concatenate(
            [
                linear_forecast(held_out, data, target, part, settings.adaptation)
                for (_, held_out), part in zip(folds, by_fold, strict=True)
                if len(part)
            ]
        )
        analogues = _fit_analogues(data, target, pool, forecasts) if with_analogues else None
        if analogues:
            forecasts = blend(forecasts, analogue_forecast(analogues, data, target, pool), analogues.shares)
        return path, analogues, forecasts

    paths, analogues, forecasts = zip(*side_by_side(fit_target, range(len(layout.targets))), strict=True)
    base = Base(list(paths), list(analogues), settings.adaptation)
    return FittedBase(base, pool, np.stack(forecasts, axis=-1).astype(np.float32))


def _from_few_blocks(data: Prepared, origins: np.ndarray, most_blocks: int = _MOST_BLOCKS) -> np.ndarray:
    """Each block costs one adaptation, so a long history is sampled in whole blocks."""
    numbers = data.step_numbers[origins] // BLOCK
    return spread_out(origins[np.isin(numbers, spread_out(np.unique(numbers), most_blocks))], _MOST_ORIGINS)


def _fit_analogues(data: Prepared, target: int, origins: np.ndarray, linear: np.ndarray) -> Analogues | None:
    """Analogues with the shares that give the least absolute error beside `linear`, if they help at all."""
    analogues = Analogues(_fit_kernel(data, target, int(origins[-1])), np.zeros(2))
    tried = np.isin(origins, _from_few_blocks(data, origins, _MOST_BLOCKS // 2))
    origins, linear = origins[tried], linear[tried]
    forecasts, actual = (
        analogue_forecast(analogues, data, target, origins),
        data.labels_after(origins)[..., target],
    )
    options = np.array(list(product(_SHARES, repeat=2)))
    errors = np.array([np.nansum(np.abs(blend(linear, forecasts, shares) - actual)) for shares in options])
    return analogues._replace(shares=options[errors.argmin()]) if errors.min() < errors[0] * (1 - _LEAST_GAIN) else None


def _fit_kernel(data: Prepared, target: int, last_row: int) -> np.ndarray:
    """The scales that best predict each next measurement, on random stretches, with heavy tails allowed."""
    scales = initial_scales(len(data.layout.planned)).requires_grad_()
    rows = np.flatnonzero(~np.isnan(data.labels[: max(last_row - data.layout.delays[target], 0), target]))
    optimizer, random = torch.optim.Adam([scales]), np.random.default_rng(0)
    for step in range(_KERNEL_STEPS if len(rows) > 1 else 0):
        start = random.integers(max(len(rows) - _KERNEL_MEASUREMENTS, 1))
        stretch = rows[start : start + _KERNEL_MEASUREMENTS]
        factor = torch.linalg.cholesky(covariance(scales, conditions(data, stretch), stretch, len(stretch)))
        values = observations(data, target, stretch)
        surprises = torch.linalg.solve_triangular(factor, (values - values[0])[:, None], upper=False)
        loss = 2.5 * torch.log1p(surprises.square() / 4).sum() + factor.diagonal().log().sum()
        optimizer.param_groups[0]["lr"] = 0.27 - 0.25 * step / _KERNEL_STEPS
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_([scales], 30)
        optimizer.step()
    return scales.detach().numpy()
