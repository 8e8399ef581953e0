"""Tags that a historian filled in with straight lines or splines between samples.

A point on such a line gives away the next sample. Only the corners were measured, and a corner shows only
once the record after it has come, so it is known that much later.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..config.section import Section
from .grid import Grid
from .splines import is_rounded_smooth, is_spline, rounded_spline_schedule, sampling_schedule, step_numbers

_DIGITS = 1e-5  # exports seldom keep more than six
_MIN_SLOPES = 20
_STRAIGHT_SHARE = 0.3  # measured series lie on lines by chance up to about a tenth of the time
_SHARP = 3  # tolerances; the bends of a smooth, coarsely rounded series barely pass one


class Interpolation(Section):
    rounding: float  # how far the export's rounding can move a point off its line
    wait: int  # steps until the next record shows whether a value was a sample
    period: int = 0  # for a spline: the steps between samples, and after how many from the grid's point one lies
    phase: int = 0


class _Shape(NamedTuple):
    """For each record, how it lies between its two neighbours, in tolerances. NaN where one is too far."""

    bend: np.ndarray
    slope: np.ndarray
    alone: np.ndarray


def find_interpolation(
    records: pd.Series, grid: Grid, declared: bool | None, planned: pd.DataFrame
) -> Interpolation | None:
    """The `planned` tags tell the bends of a plant's own smooth response from those of a spline."""
    readings = _readings(records)
    if declared is False or len(readings) < 3:
        return None
    spacing = pd.Timedelta(np.median(np.diff(readings.index.asi8)), readings.index.unit)
    found = Interpolation(rounding=rounding_of(readings.to_numpy()), wait=max(grid.steps_in(0.9 * spacing), 1))
    if _is_drawn(readings, found, grid):
        return found
    if is_spline(readings, found.rounding, planned):
        return found.model_copy(update=sampling_schedule(readings, grid) | {"wait": 0})
    if schedule := rounded_spline_schedule(readings, found.rounding, grid):
        return found.model_copy(update=schedule | {"wait": 0})
    return found if declared else None


def rounding_of(values: np.ndarray) -> float:
    """The smallest difference between two values."""
    levels = np.unique(values)
    gaps = np.diff(levels)[np.diff(levels) > _DIGITS * abs(levels[1:])]
    return float(gaps.min()) if len(gaps) else 0.0


def may_be_drawn(records: pd.Series) -> bool:
    """A quick test, for the hundreds of observed tags: many points are far smoother than the steps between them."""
    values = records.to_numpy()[-3000:]
    values = values[~np.isnan(values)]
    steps = np.abs(np.diff(values))[1:-2]
    smooth = np.minimum(np.abs(np.diff(values, 2))[1:-1], np.abs(np.diff(values, 4))) < 0.02 * steps
    is_smooth = np.count_nonzero(smooth) > 0.2 * np.count_nonzero(steps) > 0
    return bool(is_smooth) or is_rounded_smooth(values, rounding_of(values))


def keep_samples(records: pd.Series, interpolation: Interpolation, grid: Grid) -> np.ndarray:
    """The values, with NaN for each one that is or may be drawn. No decision reads past the wait."""
    if interpolation.period:
        return np.where(
            step_numbers(records.index, grid) % interpolation.period == interpolation.phase, records, np.nan
        )
    readings = _readings(records)
    shape = _shape(readings, interpolation, grid)
    samples = readings.index[_corners(shape) | shape.alone]
    return np.where(records.index.isin(samples), records, np.nan)


def _readings(records: pd.Series) -> pd.Series:
    readings = records.dropna()
    return readings[~readings.index.duplicated()]


def _shape(readings: pd.Series, interpolation: Interpolation, grid: Grid) -> _Shape:
    values, times = np.pad(readings.to_numpy(), 1, constant_values=np.nan), readings.index
    rows = (times - grid.point) / grid.length
    gaps = np.diff(rows, prepend=-np.inf, append=np.inf)
    # Counted in whole steps, as the wait is. Days and months differ in length, so the grid does the counting.
    steps = np.diff(grid.span(times[0], times[-1]).searchsorted(times)) if len(times) else []
    near = np.pad(np.less_equal(steps, interpolation.wait), 1)[: len(gaps)]
    gaps = np.where(near, gaps, np.nan)
    before, here, after = values[:-2], values[1:-1], values[2:]
    share = gaps[:-1] / (gaps[:-1] + gaps[1:])
    # Jittered stamps and clock changes leave values that were drawn at even intervals.
    off_line = np.minimum(abs(here - before - share * (after - before)), abs(here - (before + after) / 2))
    tolerance = 1.01 * np.maximum(interpolation.rounding, _DIGITS * abs(here)) + np.finfo(float).eps
    return _Shape(off_line / tolerance, abs(after - before) / tolerance, ~near[:-1] & ~near[1:])


def _corners(shape: _Shape) -> np.ndarray:
    """A sample between two records bends both, and the second is already on its way to the next sample."""
    bent = np.pad(shape.bend > 1, (2, 0))
    return bent[2:] & (np.pad(shape.bend <= 1, (1, 0))[:-1] | (bent[1:-1] & bent[:-2]))


def _is_drawn(readings: pd.Series, interpolation: Interpolation, grid: Grid) -> bool:
    shape = _shape(readings, interpolation, grid)
    sloping = (shape.slope > 4) & ~np.isnan(shape.bend)
    ends = np.flatnonzero((shape.bend[1:] > 1) & (shape.bend[:-1] <= 1)) + 1
    if sloping.sum() < _MIN_SLOPES or len(ends) < 5 or (shape.bend[sloping] <= 1).mean() < _STRAIGHT_SHARE:
        return False
    if (readings.index[ends[1:]] - readings.index[ends[:-1]]).median() <= grid.length:
        return False  # a compressed sensor, which has a true value in every step
    period = np.bincount(np.diff(ends)).argmax()
    on_schedule = period > 2 and (np.diff(ends) % period == 0).mean() > 0.8
    return bool(on_schedule or np.median(np.fmax(shape.bend, np.roll(shape.bend, -1))[ends]) > _SHARP)
