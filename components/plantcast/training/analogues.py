"""Fitting a target's analogues: the kernel's scales, and their share of the base forecast."""

from itertools import product

import numpy as np
import torch

from ..data.preprocessing import Prepared
from ..models.analogues import CONTEXT, Analogues, conditions, context, covariance, initial_scales, observations
from ..models.base import blend, blocks
from ..models.linear import MEMORY

_KERNEL_STEPS = 100
_SHARES = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
_LEAST_GAIN = 0.005  # analogues that add less are not worth their time


def analogue_forecast(analogues: Analogues, data: Prepared, target: int, origins: np.ndarray) -> np.ndarray:
    values = np.empty((len(origins), data.layout.horizon), dtype=np.float32)
    for start, places in blocks(data, origins):
        values[places] = analogues.predict(data, target, start, origins[places])
    return values


def fit_analogues(
    data: Prepared, target: int, origins: np.ndarray, linear: np.ndarray, last_row: int
) -> Analogues | None:
    """Analogues with the shares that give the least absolute error beside `linear`, if they help at all."""
    analogues = Analogues(_fit_kernel(data, target, last_row), np.zeros(2))
    forecasts, actual = analogue_forecast(analogues, data, target, origins), data.labels_after(origins)[..., target]
    options = np.array(list(product(_SHARES, repeat=2)))
    errors = np.array([np.nansum(np.abs(blend(linear, forecasts, shares) - actual)) for shares in options])
    return analogues._replace(shares=options[errors.argmin()]) if errors.min() < errors[0] * (1 - _LEAST_GAIN) else None


def _fit_kernel(data: Prepared, target: int, last_row: int) -> np.ndarray:
    """The scales that best predict each next measurement, on random stretches, with heavy tails allowed."""
    scales = initial_scales(data.layout).requires_grad_()
    rows = np.flatnonzero(~np.isnan(data.labels[: max(last_row - data.layout.delays[target], 0), target]))
    optimizer, random = torch.optim.Adam([scales]), np.random.default_rng(0)
    for step in range(_KERNEL_STEPS if len(rows) > 1 else 0):
        earlier = rows[: CONTEXT + random.integers(max(len(rows) - CONTEXT, 1))]
        stretch = context(earlier[earlier >= earlier[-1] - MEMORY])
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
