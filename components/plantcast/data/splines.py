"""Tags that a historian filled in with cubic splines, whose fourth differences vanish between the samples."""

import numpy as np
import pandas as pd

from ..errors import DataError
from .flatlines import Flatlines
from .grid import Grid

_DIGITS = 1e-5  # exports seldom keep more than six
_MIN_KNOTS = 20
_LONGEST_PERIOD, _FITTED_READINGS = 400, 1500


def is_spline(readings: pd.Series, rounding: float, planned: pd.DataFrame) -> bool:
    values = readings.to_numpy()
    if len(values) < 100 or np.mean(np.diff(values) != 0) < 0.8:
        return False
    sizes, curvatures = np.abs(np.diff(values, 4)), np.abs(np.diff(values, 2))
    is_cubic = sizes <= 8 * np.maximum(rounding, _DIGITS * np.abs(values[2:-2]))
    least, most = np.quantile(sizes, [0.2, 0.98])
    least = max(least, 1e-12 * np.abs(values).max())  # below that, differences are those of the floats
    if is_cubic.mean() < 0.2 or most < 15 * least or np.median(curvatures) < 5 * least:
        return False
    # A knot roughens three differences or so. After a step, a real plant's roughness dies away slowly.
    runs = Flatlines.of(is_rough := sizes > 0.1 * most)
    starts, lengths = (each[is_rough[runs.starts]] for each in runs)
    if len(starts) < _MIN_KNOTS or np.quantile(lengths, 0.75) > 4:
        return False
    # A plant that is simulated without noise is as smooth, but bends a fixed time after each move of an input.
    for _, tag in planned[~planned.index.duplicated()].reindex(readings.index).ffill().items():
        moved = np.abs(np.diff(tag.to_numpy(), prepend=np.nan)) > 0
        follows = max(moved[(starts + 3 - lag).clip(0)].mean() for lag in range(12))
        if (
            moved.mean() < 0.3
            and follows > 0.5
            and np.abs(np.corrcoef(*_after_moves(tag.to_numpy(), values, moved))[0, 1:]).max() > 0.5
        ):
            return False
    return True


def _after_moves(inputs: np.ndarray, values: np.ndarray, moved: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each move of an input, and the curvature at each of the next steps."""
    rows = np.flatnonzero(moved[:-14])
    return inputs[rows] - inputs[rows - 1], np.diff(values, 2)[rows - 1 + np.arange(12)[:, None]]


def rounded_spline_schedule(readings: pd.Series, rounding: float, grid: Grid) -> dict[str, int] | None:
    """Rounding hides the knots, but then the spline through the right samples gives all other values back."""
    readings = readings.iloc[-_FITTED_READINGS:]
    values, steps = readings.to_numpy(), step_numbers(readings.index, grid)
    if not is_rounded_smooth(values, rounding) or np.diff(steps).min() < 1:
        return None
    from scipy.interpolate import CubicSpline  # slow to import, and only training needs it

    hours = (grid.steps_in(pd.Timedelta(hours=count)) for count in (1, 2, 3, 4, 6, 8, 12, 24, 48, 168))
    for period in sorted({each for each in (*range(3, 13), *hours) if 2 < each < len(steps) / _MIN_KNOTS}):
        errors = np.full(period, np.inf)
        for phase in range(period):
            if np.count_nonzero(is_sample := steps % period == phase) >= _MIN_KNOTS / 2:
                errors[phase] = np.quantile(
                    np.abs(CubicSpline(steps[is_sample], values[is_sample])(steps) - values), 0.75
                )
        if errors.min() < rounding and errors[np.isfinite(errors)].max() > 3 * max(errors.min(), rounding / 2):
            return {"period": period, "phase": int(errors.argmin())}
    return None


def is_rounded_smooth(values: np.ndarray, rounding: float) -> bool:
    """It moves by far more than its rounding, and is rough by no more."""
    return bool(
        len(values) > 100
        and np.median(np.abs(np.diff(values, 4))) < 6 * rounding < 3 * np.median(np.abs(np.diff(values)))
    )


def sampling_schedule(readings: pd.Series, grid: Grid) -> dict[str, int]:
    """Only samples on a fixed schedule can be told from the curve at the time that they come."""
    steps, sizes = step_numbers(readings.index, grid)[2:-2], np.abs(np.diff(readings.to_numpy(), 4))
    for period in range(4, min(len(steps) // _MIN_KNOTS, _LONGEST_PERIOD)):
        by_phase = pd.Series(sizes).groupby(steps % period).median().reindex(range(period), fill_value=0).to_numpy()
        around = by_phase + np.roll(by_phase, 1) + np.roll(by_phase, -1)
        phase = int(around.argmax())
        is_near = (steps - phase + 1) % period <= 2
        # A divisor of the period would have knots in under half of its turns, and so a median of nothing.
        is_knot = by_phase.max() > max(8 * by_phase.min(), 0.3 * np.quantile(sizes, 1 - 0.5 / period))
        if is_knot and np.mean(is_near[sizes > np.quantile(sizes, 1 - 0.5 / period)]) > 0.9:
            return {"period": period, "phase": phase}
    raise DataError(
        f"{readings.name} is a spline between irregular samples, which gives the next sample away. Export its samples "
        "alone, or put it under `ignore`. If it is a real measurement, set `interpolated: false` for it under `tags`."
    )


def step_numbers(times: pd.DatetimeIndex, grid: Grid) -> np.ndarray:
    return np.round((times - grid.point) / grid.length).to_numpy().astype(int)
