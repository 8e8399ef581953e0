"""From clock readings to moments: time zones and clock changes."""

from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from ...errors import DataError
from ...utils.names import listing
from .times import Stamps


def to_index(stamps: Stamps, timezone: str | None, notes: list[str], is_ordered: bool = True) -> pd.DatetimeIndex:
    """Readable stamps in file order as an index, with NaT for a local time that never was."""
    clock = pd.DatetimeIndex(stamps.clock, name="time")
    if timezone is None:
        if stamps.unix or not stamps.is_utc.any():
            return clock
        if not stamps.is_utc.all():
            raise DataError(
                f"Some times have a UTC offset but {clock[stamps.is_utc.argmin()]} has none. Set `timezone`."
            )
        return clock.tz_localize("UTC")
    zone = ZoneInfo(timezone)
    moments = stamps.clock.copy()
    moments[~stamps.is_utc] = _localised(clock[~stamps.is_utc], zone, notes, is_ordered).tz_convert(None)
    return pd.DatetimeIndex(moments, name="time").tz_localize("UTC").tz_convert(zone)


def _localised(clock: pd.DatetimeIndex, zone: ZoneInfo, notes: list[str], is_ordered: bool) -> pd.DatetimeIndex:
    local = clock.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
    if not local.hasnans:
        return local
    first_pass = np.ones(len(clock), bool)
    skipped = clock.tz_localize(zone, ambiguous=first_pass, nonexistent="NaT").isna()
    if skipped.any():
        notes.append(f"Set aside times that do not exist in {zone}: {listing(clock[skipped], 3)}.")
    repeated = np.flatnonzero(local.isna() & ~skipped)
    if len(repeated) and not is_ordered:
        notes.append(
            f"Set aside the hour that the clock change repeats, from {clock[repeated].min()}, as the rows come in no "
            "fixed order. To keep it, give the table a primary key, or end a `query` with ORDER BY."
        )
        return local
    if len(repeated):
        steps = np.diff(local.dropna().asi8)
        forward, backward = (steps > 0).sum(), (steps < 0).sum()
        if min(forward, backward) > len(steps) / 4 and clock[repeated].has_duplicates:
            raise DataError(
                f"{clock[repeated[0]]} occurs twice in {zone}, and the rows are in no order that tells "
                "which is which. Export them in time order, or with UTC offsets."
            )
        repeated = repeated[::-1] if backward > forward else repeated
        nights = clock[repeated].normalize()
        for night in nights.unique():
            rows = repeated[nights == night]
            first_pass[rows] = _is_first_pass(clock[rows])
        notes.append(
            f"The hour repeated by the clock change on {listing(nights.unique().date)} was told apart by "
            "row order; a time that order cannot place was taken as the earlier one."
        )
    return clock.tz_localize(zone, ambiguous=first_pass, nonexistent="NaT")


def _is_first_pass(hour: pd.DatetimeIndex) -> np.ndarray:
    """The second pass starts where the clock steps back or, failing that, where a reading comes again."""
    steps_back = np.flatnonzero(np.diff(hour.asi8) < 0)
    return np.arange(len(hour)) <= steps_back[0] if len(steps_back) == 1 else ~hour.duplicated()
