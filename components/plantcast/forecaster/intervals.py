"""Prediction intervals from held-out errors, by target and step, that follow the recent error."""

from typing import NamedTuple

import numpy as np

from ..models.linear import fitted_steps

# Below one, because a calm or rough stretch only partly lasts.
_FOLLOWING = 0.75
_FEWEST_ERRORS = 50
_POOLED_RATIO = 1.2


class Intervals(NamedTuple):
    level: float
    half_widths: np.ndarray  # [horizon, targets], in plant units

    @classmethod
    def calibrate(cls, level: float, errors: np.ndarray, recent_error: np.ndarray) -> "Intervals":
        """`errors` is [origins, horizon, targets] with NaN where nothing was measured.

        The bounds are symmetric: a held-out period's bias does not last.
        """
        sizes = np.abs(errors) / recent_error[:, None] ** _FOLLOWING
        steps, every = fitted_steps(sizes.shape[1]), np.arange(1, sizes.shape[1] + 1)
        columns = [
            np.interp(every, steps, [_quantile_near(target, step, level) for step in steps])
            for target in sizes.transpose(2, 0, 1)
        ]
        return cls(level, np.column_stack(columns))

    def around(self, values: np.ndarray, recent_error: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        half = self.half_widths * recent_error[:, None] ** _FOLLOWING
        return values - half, values + half


def _quantile_near(sizes: np.ndarray, step: int, level: float) -> float:
    """Pools neighbouring steps, and more of them for a seldom measured target."""
    ratio = _POOLED_RATIO
    while True:
        pooled = sizes[:, int(np.ceil(step / ratio)) - 1 : int(step * ratio)]
        pooled = pooled[~np.isnan(pooled)]
        if len(pooled) >= _FEWEST_ERRORS or ratio > sizes.shape[1]:
            return float(np.quantile(pooled, level)) if len(pooled) else np.nan
        ratio *= _POOLED_RATIO
