"""From cells to clock readings, with day and month order settled by the whole column."""

import re
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import DataError
from .numbers import as_text

_DATE_AND_CLOCK = (
    r"(?i)^(?P<date>.*?)(?:(?:[ T_,]|\bat\b)+(?P<clock>"
    r"\d{1,2}(?:(?::\d\d?){1,2}(?:[.,]\d+)?(?: ?[ap]\.?m\.?)?|\.\d\d\.\d\d| ?[ap]m))"
    r" ?(?P<zone>Z|UTC|GMT|)(?P<offset>[-+]\d\d?:?(?:\d\d)?|))?$"
)
_YEAR_LAST = r"^(?:\p{L}+,? )?(?P<first>\d\d?)[-/. ]+(?P<second>\d\d?)[-/. ]+(?P<year>\d{4}|\d\d)\.?$"
_DEFAULTS = (datetime(2001, 1, 1), datetime(2003, 3, 3))
_ANY_DAY = "2000-01-01"


class Stamps(NamedTuple):
    clock: np.ndarray  # datetime64[us]; NaT where unreadable
    is_utc: np.ndarray  # true where the cell had an offset, which has been applied


def parse_stamps(cells: pa.Array, day_first: bool | None) -> Stamps:
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        zone = getattr(cells.type, "tz", None)
        clock = cells.cast(pa.timestamp("us", zone), safe=False).to_numpy(zero_copy_only=False)
        return Stamps(clock, np.full(len(cells), zone is not None))
    if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
        for zone in (None, "UTC"):
            try:
                return parse_stamps(cells.cast(pa.timestamp("us", zone)), day_first)
            except pa.ArrowInvalid:
                pass
    # Not plain ISO. A long record has few distinct dates and times of day, so each is parsed once.
    parts = pc.extract_regex(pc.replace_substring_regex(as_text(cells), r"\s+", " "), _DATE_AND_CLOCK)
    date, clock, zone, offset = parts.flatten()
    dates = date.dictionary_encode()
    clocks = pc.binary_join_element_wise(clock, offset, "").dictionary_encode()
    return Stamps(
        _days(dates.dictionary, day_first)[dates.indices.to_numpy()]
        + _times_of_day(clocks.dictionary)[clocks.indices.to_numpy()],
        pc.or_(pc.not_equal(zone, ""), pc.not_equal(offset, "")).to_numpy(zero_copy_only=False),
    )


def unreadable_time(cell: str) -> DataError:
    return DataError(f"Cannot read {cell} as a time. Write the date and time together: 2024-01-31 08:00.")


def _times_of_day(clocks: pa.Array) -> np.ndarray:
    texts = pc.replace_substring_regex(clocks, r"^(\d+)\.(\d+)\.", r"\1:\2:").to_pandas()
    texts = texts.str.replace(",", ".")
    day_ends = texts.str.match("24:00").to_numpy()
    moments = _ANY_DAY + " " + texts.str.replace("^24:00", "00:00", regex=True)
    since = pd.to_datetime(moments, format="mixed", utc=True, errors="coerce") - pd.Timestamp(_ANY_DAY, tz="UTC")
    return since.to_numpy("timedelta64[us]") + day_ends * np.timedelta64(1, "D")


def _days(dates: pa.Array, day_first: bool | None) -> np.ndarray:
    fields = pc.extract_regex(dates, _YEAR_LAST)
    year_last = fields.is_valid().to_numpy(zero_copy_only=False)
    days = np.empty(len(dates), "datetime64[us]")
    days[~year_last] = [_spelt_out(text) for text in dates.filter(~year_last).to_pylist()]
    if year_last.any():
        texts = pc.binary_join_element_wise(*fields.filter(year_last).flatten(), "/").to_pandas()
        days[year_last] = _in_one_order(texts, dates.filter(year_last), day_first)
    return days


def _spelt_out(text: str) -> datetime | None:
    """A date with the year first or the month named, which reads one way only."""
    from dateutil.parser import parse  # type: ignore[import-untyped, unused-ignore]

    # The month is checked here because dateutil would read 2024-13-01 as a day in January.
    if not re.search(r"(?i)^\d{4}\D+(0?\d|1[012])\D|^\d{4}(0\d|1[012])\d\d|[a-z]{3}", text):
        return None
    try:
        # Two defaults expose a year, month or day that the text does not give.
        one, other = (parse(text, default=default, tzinfos=_no_zone) for default in _DEFAULTS)
    except (ValueError, OverflowError):
        return None
    return one if one == other and 1900 <= one.year < 2200 else None


def _no_zone(name: str | None, offset: int | None) -> None:
    if name or offset is not None:
        raise ValueError("abbreviations such as CST name more than one zone")


def _in_one_order(texts: pd.Series, as_written: pa.Array, day_first: bool | None) -> np.ndarray:
    def read(layout: str) -> pd.Series:
        short, full = (pd.to_datetime(texts, format=layout.format(year), errors="coerce") for year in "yY")
        return short.fillna(full).dt.as_unit("us")

    def example(where: pd.Series) -> str:
        return f"'{as_written[where.argmax()]}'"

    by_day, by_month = read("%d/%m/%{}"), read("%m/%d/%{}")
    only_day, only_month = by_day.notna() & by_month.isna(), by_month.notna() & by_day.isna()
    if only_day.any() and only_month.any():
        raise DataError(
            f"{example(only_day)} has the day first but {example(only_month)} has the month first. "
            "Write all dates one way, best as 2024-01-31."
        )
    if day_first is not None and (against := only_month if day_first else only_day).any():
        raise DataError(f"{example(against)} contradicts `day_first` in the plant file. Change one of them.")
    days = by_day if day_first or only_day.any() else by_month
    if day_first is None:
        by_year = read("%{}/%m/%d")
        if by_year.notna().all() and by_year.max() - by_year.min() < days.max() - days.min():
            raise DataError(
                f"'{as_written[0]}' may have the year first or last. "
                "Write four-digit years or, if the year is last, set `day_first` in the plant file."
            )
        if not (only_day | only_month).any() and (open_dates := days.notna() & (by_day != by_month)).any():
            raise DataError(
                f"{example(open_dates)} may have the day or the month first, and no other date settles it. "
                "Set `day_first` to true or false in the plant file, or write dates as 2024-01-31."
            )
    return days.to_numpy()
