"""Prediction intervals from held-out errors, by target and step.

They widen with the recent error, with how far the forecast moves, and with the bands of the responses to a plan.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ..data.schema import TableSchema
from ..models.linear.features import fitted_steps
from ..utils.state import State
from .distribution import ErrorDistribution

_MOVE_SHARES = (0.0, 0.15, 0.3, 0.5)
_MIN_ERRORS = 50
_POOLED_RATIO = 1.2


class PointForecast(NamedTuple):
    """In plant units."""

    values: np.ndarray  # [origins, horizon, targets]
    levels: np.ndarray  # [origins, targets], at the origin
    error_scale: np.ndarray  # [origins, targets]: in proportion to the error to expect
    response_deviation: np.ndarray  # like `values`: what the uncertain responses to a plan's moves add
    base: np.ndarray  # like `values`, before the network is blended in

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
    distribution: ErrorDistribution  # of the errors, in those half widths

    @classmethod
    def calibrate(cls, level: float, points: PointForecast, actual: np.ndarray) -> "Intervals":
        """`actual` is NaN where nothing was measured."""
        errors, moves = (actual - points.values) / points.error_scale[:, None], points.moves()
        targets = zip(np.abs(errors).transpose(2, 0, 1), moves.transpose(2, 0, 1), strict=True)
        half_widths, move_widths = np.stack([_calibrate(*each, level) for each in targets], axis=-1)
        halves = half_widths + move_widths * moves
        return cls(
            level,
            half_widths,
            move_widths,
            ErrorDistribution.fit(level, errors / (halves + 1e-30), halves.mean(axis=0), actual),
        )

    def around(self, points: PointForecast) -> tuple[np.ndarray, np.ndarray]:
        below, above = self.margins(points)
        return points.values - below, points.values + above

    def margins(self, points: PointForecast) -> np.ndarray:
        """[2, origins, steps, targets]: how far the interval reaches below and above."""
        half = (self.half_widths + self.move_widths * points.moves()) * points.error_scale[:, None]
        skewed = half * self.distribution.edges()[:, None, None]
        return np.hypot(skewed, ndtri(0.5 + self.level / 2) * points.response_deviation)

    def to_state(self) -> State:
        widths = {"half_widths": self.half_widths, "move_widths": self.move_widths}
        return {"level": self.level, **widths, "distribution": self.distribution.to_state()}

    @classmethod
    def from_state(cls, state: State, schema: TableSchema) -> "Intervals":
        distribution = ErrorDistribution.from_state(state["distribution"])
        return cls(state["level"], state["half_widths"], state["move_widths"], distribution)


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
