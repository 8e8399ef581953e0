"""Prediction intervals from held-out errors, by target and step.

They widen with the recent error, with how far the forecast moves, and with the bands of the responses to a plan.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ..data.schema import TableSchema
from ..models.linear.features import fitted_steps
from ..utils.state import State

# The exponent of the recent error. It is below one, because a calm or rough period only partly lasts.
_ERROR_EXPONENT = 0.7
_MOVE_SHARES = (0.0, 0.15, 0.3, 0.5)
_MIN_ERRORS = 50
_POOLED_RATIO = 1.2


class PointForecast(NamedTuple):
    """In plant units."""

    values: np.ndarray  # [origins, horizon, targets]
    levels: np.ndarray  # [origins, targets], at the origin
    recent_error: np.ndarray  # [origins, targets], as a multiple of the training error
    response_deviation: np.ndarray  # like `values`: what the uncertain responses to a plan's moves add
    base: np.ndarray  # like `values`, before the network's correction

    @classmethod
    def joined(cls, parts: "list[PointForecast]") -> "PointForecast":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def moves(self) -> np.ndarray:
        """How far each forecast has gone from its level by each step."""
        return np.maximum.accumulate(np.abs(self.values - self.levels[:, None]), axis=1)


class Intervals(NamedTuple):
    level: float
    half_widths: np.ndarray  # [horizon, targets], in plant units, for a forecast that stays at its level
    move_widths: np.ndarray  # [horizon, targets], added for each unit that it moves

    @classmethod
    def calibrate(cls, level: float, points: PointForecast, actual: np.ndarray) -> "Intervals":
        """`actual` is NaN where nothing was measured. Bounds are symmetric, as a period's bias does not last."""
        sizes = np.abs(points.values - actual) / points.recent_error[:, None] ** _ERROR_EXPONENT
        targets = [
            _calibrate(*each, level)
            for each in zip(sizes.transpose(2, 0, 1), points.moves().transpose(2, 0, 1), strict=True)
        ]
        return cls(level, *np.stack(targets, axis=-1))

    def around(self, points: PointForecast) -> tuple[np.ndarray, np.ndarray]:
        half = (self.half_widths + self.move_widths * points.moves()) * points.recent_error[:, None] ** _ERROR_EXPONENT
        half = np.hypot(half, ndtri(0.5 + self.level / 2) * points.response_deviation)
        return points.values - half, points.values + half

    def to_state(self) -> State:
        return {"level": self.level, "half_widths": self.half_widths, "move_widths": self.move_widths}

    @classmethod
    def from_state(cls, state: State, schema: TableSchema) -> "Intervals":
        return cls(state["level"], state["half_widths"], state["move_widths"])


def _calibrate(sizes: np.ndarray, moves: np.ndarray, level: float) -> np.ndarray:
    """[2, horizon]: one target's widths, with the share owed to the move that gives the best Winkler score."""
    steps, every = fitted_steps(sizes.shape[1]), np.arange(1, sizes.shape[1] + 1)
    # The floor keeps a step at which forecasts hardly ever move from magnifying one that does.
    usual = np.fmax(moves.mean(axis=0), 0.25 * np.nansum(sizes) / max(np.count_nonzero(~np.isnan(sizes)), 1) + 1e-30)
    options = []
    for share in _MOVE_SHARES:
        shape = 1 - share + share * moves / usual
        relative = sizes / shape
        quantiles = np.interp(every, steps, [_quantile_near(relative, step, level) for step in steps])
        score = np.nansum(quantiles * shape + np.maximum(sizes - quantiles * shape, 0) / (1 - level))
        options.append((score, quantiles * [np.full(len(every), 1 - share), share / usual]))
    return min(options, key=lambda option: option[0])[1]


def _quantile_near(sizes: np.ndarray, step: int, level: float) -> float:
    """Pools neighbouring steps, and more of them for a seldom measured target."""
    ratio = _POOLED_RATIO
    while True:
        pooled = sizes[:, int(np.ceil(step / ratio)) - 1 : int(step * ratio)]
        pooled = pooled[~np.isnan(pooled)]
        if len(pooled) >= _MIN_ERRORS or ratio > sizes.shape[1]:
            return float(np.quantile(pooled, level)) if len(pooled) else np.nan
        ratio *= _POOLED_RATIO
