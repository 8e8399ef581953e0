"""The regular time grid. A record belongs to the first grid time at or after it, so no row knows its future."""

import math
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from ..errors import DataError
from ..utils.names import listing
from .size_limits import check_size

Times = TypeVar("Times", pd.Timestamp, pd.DatetimeIndex)

# Beyond this the span is far more likely a stray date or a wrong step than a plant's history.
MAX_STEPS_PER_RECORD = 200
_STRAY_GAP = pd.Timedelta(days=3650)
_STEADY = pd.offsets.Tick | pd.offsets.Day
_NO_JITTER = pd.Timedelta(0)
_MAX_JITTER = 0.1  # of a step
_ROUND_STEPS = {"s": (1, 2, 5, 10, 15, 30), "min": (1, 2, 5, 10, 15, 30), "h": (1, 2, 3, 4, 6, 8, 12), "D": (1, 7)}


@dataclass(frozen=True)
class Grid:
    """Every `step` from `point`. Days and longer steps follow the calendar of the point's time zone."""

    step: str
    point: pd.Timestamp
    jitter: pd.Timedelta = _NO_JITTER  # a stamp this near a grid time means that time

    @classmethod
    def through(cls, step: str, times: pd.DatetimeIndex) -> "Grid":
        """The grid that most of `times` lie on (daily samples at 08:00, say), or else the one from midnight."""
        midnight = _in_zone(times[0].tz_localize(None).normalize(), times.tz)
        plain = cls(step, midnight)
        wall = times if isinstance(plain.offset, pd.offsets.Tick) else times.tz_localize(None)
        steady = isinstance(plain.offset, _STEADY)
        phases = (wall - wall[0]) % plain.length if steady else wall - wall.normalize()
        _, first, counts = np.unique(phases, return_index=True, return_counts=True)
        point = times[first[counts.argmax()]] if counts.max() > len(times) / 2 else midnight
        return cls(step, plain.offset.rollback(point))

    def with_jitter_of(self, records: pd.DataFrame) -> "Grid":
        """Jitter is how far the stamps of tags that are scanned once a step scatter round the grid times.

        A lab sample, a faster scan and a steady lag are not jitter: moved back, they would be seen too soon.
        """
        seconds, step = abs(self._off_grid(records.index).total_seconds().to_numpy()), self.length.total_seconds()
        if not seconds.any():
            return self
        elapsed, widest, most = (records.index - records.index[0]).total_seconds().to_numpy(), 0.0, _MAX_JITTER * step
        for values in records.to_numpy().T:
            if len(rows := np.flatnonzero(~np.isnan(values))) < 10:
                continue
            spacing, near = np.median(np.diff(elapsed[rows])), seconds[rows] <= _MAX_JITTER * step
            most = min(most, spacing / 2 or most)
            if abs(spacing / step - 1) < 0.2 and near.mean() > 0.8:
                least, usual = np.quantile(seconds[rows][near], [0.05, 0.995])
                widest = max(widest, usual if least <= usual / 2 else 0)
        return replace(self, jitter=pd.Timedelta(milliseconds=round(1000 * min(2 * widest, most))))

    @cached_property
    def offset(self) -> pd.DateOffset:
        offset = to_offset(self.step)
        # To pandas a week ends on Sunday; a plant's weekly samples keep their own day.
        return pd.offsets.Day(7 * offset.n) if self.step.upper().endswith("W") else offset

    @cached_property
    def length(self) -> pd.Timedelta:
        """The shortest that one step can be, clock changes aside."""
        offset = self.offset
        if isinstance(offset, _STEADY):
            return pd.Timedelta(offset.nanos).as_unit("us")  # nanoseconds overflow at a stray date 300 years off
        return pd.Timedelta(np.diff(pd.date_range("2001-01-01", periods=13, freq=offset, unit="us")).min())

    @cached_property
    def _wall(self) -> "Grid | None":
        """A calendar grid in a time zone, as its clocks show it. They may skip or repeat its hour."""
        if self.point.tz is None or isinstance(self.offset, pd.offsets.Tick):
            return None
        return Grid(self.step, self.point.tz_localize(None))

    @cached_property
    def steps_a_day(self) -> int:
        """0 unless a day is a whole number of steps, and enough of them to show a daily pattern."""
        steps, rest = divmod(pd.Timedelta("1D"), self.length)
        return steps if steps >= 4 and not rest else 0

    def steps_in(self, duration: pd.Timedelta) -> int:
        return math.ceil(duration / self.length)

    def floor(self, time: pd.Timestamp) -> pd.Timestamp:
        """The last grid time at or before `time`."""
        offset, zone = self.offset, self.point.tz
        if self._wall:
            wall = self._wall.floor(time.tz_convert(zone).tz_localize(None))
            # In the first pass of a repeated hour, that hour's grid time is still to come.
            return floor if (floor := _in_zone(wall, zone)) <= time else _in_zone(wall - offset, zone)
        if isinstance(offset, _STEADY):
            return self.point + ((time - self.point) // self.length) * self.length
        steps = (time - self.point) // self.length
        while self.point + steps * offset > time:
            steps -= 1
        while self.point + (steps + 1) * offset <= time:
            steps += 1
        return self.point + steps * offset

    def ceil(self, time: pd.Timestamp) -> pd.Timestamp:
        floor = self.floor(time)
        return floor if floor == time else self.after(floor, 1)[0]

    def after(self, time: pd.Timestamp, steps: int) -> pd.DatetimeIndex:
        """The `steps` grid times that follow the grid time `time`."""
        return self.starting(time, steps + 1)[1:]

    def starting(self, time: pd.Timestamp, count: int) -> pd.DatetimeIndex:
        if wall := self._wall:
            return _in_zone(wall.starting(wall.floor(time.tz_localize(None)), count), self.point.tz)
        return pd.date_range(time, periods=count, freq=self.offset, unit="us", name="time")

    def align(self, time: pd.Timestamp | pd.DatetimeIndex, what: str) -> pd.Timestamp | pd.DatetimeIndex:
        """`time` in the grid's zone, without jitter. Times with and without a zone cannot be compared."""
        if (time.tz is None) != (self.point.tz is None):
            has, lacks = (what, "the training records") if time.tz else ("the training records", what)
            raise DataError(
                f"There is a UTC offset on {has} but none on {lacks}. Write both alike, "
                "or set `timezone` and train again."
            )
        time = time.tz_convert(self.point.tz) if time.tz else time
        if not self.jitter:
            return time
        times = pd.DatetimeIndex([time]) if isinstance(time, pd.Timestamp) else time
        off = self._off_grid(times)
        times = (times - off.where(abs(off) <= self.jitter, pd.Timedelta(0))).as_unit("us")
        return times[0] if isinstance(time, pd.Timestamp) else times

    def span(self, first: pd.Timestamp, last: pd.Timestamp) -> pd.DatetimeIndex:
        """The grid times that records from `first` to `last` belong to."""
        first, last = self.ceil(first), self.ceil(last)
        if wall := self._wall:
            return _in_zone(wall.span(*(wall.floor(each.tz_localize(None)) for each in (first, last))), self.point.tz)
        return pd.date_range(first, last, freq=self.offset, unit="us", name="time")

    def place(self, records: pd.DataFrame, end: pd.Timestamp | None = None) -> pd.DataFrame:
        """Sorted `records` on the grid, up to `end`: the mean of each step's values, NaN where it has none."""
        times = records.index
        end = times[-1] if end is None else end
        self.check_span(times, end, records.shape[1])
        if (grid := self.span(times[0], end)).equals(times):
            return records
        rows = grid.searchsorted(times)
        # Grouping is only paid for where records share a step.
        by_row = records.groupby(rows).mean() if (np.diff(rows) == 0).any() else records.set_axis(rows)
        return by_row.reindex(pd.RangeIndex(len(grid))).set_axis(grid)

    def _off_grid(self, times: pd.DatetimeIndex) -> pd.TimedeltaIndex:
        """How long after its nearest grid time each one lies; zero where steps are months or the like."""
        if isinstance(self.offset, pd.offsets.Tick):
            since = times - self.point
        elif isinstance(self.offset, pd.offsets.Day):
            since = times.tz_localize(None) - self.point.tz_localize(None)
        else:
            return times - times
        return (since + self.length / 2) % self.length - self.length / 2

    def check_span(self, times: pd.DatetimeIndex, end: pd.Timestamp, tags: int) -> None:
        """Refuse a grid that a stray date or a wrong step has stretched, before it is built."""
        if len(times) > 20 and times[-1] - times[0] > _STRAY_GAP:
            gaps = times[1:] - times[:-1]
            before, gap = gaps.argmax() + 1, gaps.max()
            stray = times[:before] if before < len(times) / 2 else times[before:]
            if len(stray) <= 1 + len(times) / 100 and gap > max(_STRAY_GAP, (times[-1] - times[0]) / 2):
                raise DataError(
                    f"{stray[0]} looks like a stray date: it lies {gap.days // 365} years from the other records. "
                    "Correct or delete that row."
                )
        steps = (end - times[0]) // self.length + 1
        span = f"The grid of {self.step} steps from {times[0]} to {times[-1]}"
        fix = "Check `step`, and look for a stray date."
        if steps > max(MAX_STEPS_PER_RECORD * len(times), 100_000):
            raise DataError(f"{span} has {steps:,} rows for only {len(times):,} records. {fix}")
        check_size(span, steps, tags, fix)


def _in_zone(wall: Times, zone: tzinfo | None) -> Times:
    """A skipped or repeated time is taken as late as it can be, so that no record lies after its own grid time."""
    return wall.tz_localize(zone, ambiguous=False, nonexistent="shift_forward")


def infer_step(values: pd.DataFrame) -> str:
    """The usual interval of the tags that are recorded most; rows alone mislead where each has its own stamps."""
    most = values.loc[:, values.count() >= values.count().max() / 2].iloc[:, :20]
    times = [column.dropna().index.unique() for _, column in most.items()]
    if not (gaps := [(each[1:] - each[:-1]).median() for each in times if len(each) > 1]):
        raise DataError(f"No tag has values at two times; the tags are: {listing(values.columns) or 'none'}.")
    usual = pd.Series(gaps).median()
    if usual > pd.Timedelta("27D"):
        return f"{round(usual / pd.Timedelta('30.4D'))}{'ME' if values.index.is_month_end.all() else 'MS'}"
    is_daily = abs(usual / pd.Timedelta("1D") - 1) < 0.1 and values.index.normalize().nunique() > 10
    if is_daily and (values.index.dayofweek < 5).all():
        return "1B"
    steps = [f"{count}{unit}" for unit, counts in _ROUND_STEPS.items() for count in counts]
    nearest = min(steps, key=lambda step: abs(np.log(pd.Timedelta(step) / usual)))
    if abs(pd.Timedelta(nearest) / usual - 1) > 0.1:
        for unit in ("D", "h", "min", "s", "ms"):
            if not usual % pd.Timedelta(1, unit):
                return f"{usual // pd.Timedelta(1, unit)}{unit}"
    return nearest
