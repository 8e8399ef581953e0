"""Fitting the base forecast, and forecasting the training origins as if they had been held out."""

from typing import NamedTuple

import numpy as np

from ..config import BaseSettings
from ..data.preprocessing import Prepared
from ..data.splits import spread_out
from ..models.analogues import Analogues, initial_scales
from ..models.base import BLOCK, Base, blend, blocks
from ..models.budget import MOST_IN_BASE
from ..models.linear import LinearPath
from ..threads import side_by_side
from .analogues import analogue_forecast, fit_analogues
from .linear_path import fit_linear_path
from .terms import choose_terms

_MOST_BLOCKS = 160
_MOST_ORIGINS = 6144


class FittedBase(NamedTuple):
    base: Base
    origins: np.ndarray
    forecasts: np.ndarray  # [origins, horizon, targets], by linear paths that left these origins out


def fit_base(data: Prepared, origins: np.ndarray, settings: BaseSettings, most: int = MOST_IN_BASE) -> FittedBase:
    layout = data.layout
    room = most // len(layout.targets)
    kernel_size = len(initial_scales(layout)) + 2
    with_analogues = settings.analogues and bool(layout.planned) and kernel_size <= room // 4
    reserved = kernel_size if with_analogues else 0
    pool = _from_few_blocks(data, origins)
    tried = np.isin(pool, _from_few_blocks(data, pool, _MOST_BLOCKS // 2))

    def fit_target(target: int) -> tuple[LinearPath, Analogues | None, np.ndarray]:
        terms = choose_terms(data, target, origins, room - reserved if settings.linear else 0)
        path, folds = fit_linear_path(data, target, origins, terms)
        by_fold = np.split(pool, np.searchsorted(pool, [first for first, _ in folds[1:]]))
        forecasts = np.concatenate(
            [
                _linear_forecast(held_out, data, target, part, settings.adaptation)
                for (_, held_out), part in zip(folds, by_fold, strict=True)
                if len(part)
            ]
        )
        analogues = fit_analogues(data, target, pool[tried], forecasts[tried], pool[-1]) if with_analogues else None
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


def _linear_forecast(
    path: LinearPath, data: Prepared, target: int, origins: np.ndarray, adaptation: float
) -> np.ndarray:
    values = np.empty((len(origins), data.layout.horizon), dtype=np.float32)
    for start, places in blocks(data, origins):
        values[places] = path.forecast(data, target, origins[places], path.adapted(data, target, start, adaptation))
    return values
