"""Turning one tag's records into a value for each step. No step reads a later record."""

import numpy as np
import pandas as pd

from .grid import Grid

_MIN_RECORDS = 30
_RESET = 0.9  # of the count before
_IRREGULAR = 3  # the ratio of a long interval to a short one


def longest_hold(readings: pd.Series, grid: Grid) -> int:
    """For a tag that is stored on change, the steps for which a value may hold. 0 for one that is sampled."""
    times = readings.dropna().index.unique()
    if len(times) < _MIN_RECORDS:
        return 0
    gaps = np.diff(times.asi8) / (grid.length / pd.Timedelta(1, times.unit))
    short, long, longest = np.quantile(gaps, [0.25, 0.9, 0.995])
    # A lab's replicates also come close together, but only a few at a time, with empty steps between.
    is_dense = np.median(gaps) < 0.5 and (gaps > 1.5).mean() < 0.2
    return int(np.ceil(longest)) if is_dense and long > _IRREGULAR * short else 0


def resampled(readings: pd.Series, steps: pd.DatetimeIndex, grid: Grid, aggregation: str, hold: int) -> np.ndarray:
    """A value for each of `steps`, from the readings since the step before. `hold` is that of `longest_hold`."""
    readings = readings.dropna()
    if aggregation == "angle":
        sine, cosine = (resampled(part(np.radians(readings)), steps, grid, "mean", hold) for part in (np.sin, np.cos))
        return np.degrees(np.arctan2(sine, cosine)).round(9) % 360
    rows = steps.searchsorted(readings.index)
    if aggregation == "counter":
        # A gap's count is shared by its steps.
        readings, aggregation = _increases(readings) / np.maximum(np.diff(rows, prepend=rows[:1]), 1), "sum"
        readings, rows = readings.iloc[1:], rows[1:]
    values = readings.groupby(rows).agg(aggregation).reindex(range(len(steps))).to_numpy()
    if aggregation != "mean" or not hold or not len(readings):
        return values
    over_time = _mean_over_time(readings, steps, grid, hold)
    return np.where(np.isnan(over_time), values, over_time)


def _increases(counts: pd.Series) -> pd.Series:
    """One that falls far has been reset, and has counted up from zero since. A zero may be a failed reading."""
    before = counts.where(counts != 0).ffill().shift().fillna(0)
    return (counts - before).mask(counts < _RESET * before, counts)


def _mean_over_time(readings: pd.Series, steps: pd.DatetimeIndex, grid: Grid, hold: int) -> np.ndarray:
    """Each reading holds until the next one, and for `hold` steps at most."""
    starts, ends = (((times - steps[0]) / grid.length).to_numpy() for times in (readings.index, steps))
    edges, level = np.concatenate([[ends[0] - 1], ends]), readings.iloc[0]
    lasted = np.minimum(np.diff(starts, append=np.inf), hold)
    last = (starts.searchsorted(edges, side="right") - 1).clip(0)
    since = (edges - starts[last]).clip(0, lasted[last])
    totals, times = (
        np.diff((np.cumsum(heights * lasted) - heights * lasted)[last] + heights[last] * since)
        for heights in (readings.to_numpy() - level, np.ones(len(starts)))
    )
    return level + totals / np.where(times > 1e-9, times, np.nan)
