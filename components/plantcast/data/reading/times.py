"""From cells to clock readings, with day and month order settled by the whole column."""

import re
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import DataError
from .numbers import as_text

_CLOCK = r"\d{1,2}(?:(?::\d\d?){1,2}(?:[.,]\d+)?(?: ?[ap]\.?m\.?)?|\.\d\d\.\d\d| ?[ap]m)"
_OFFSET = r"[-+]\d\d?:?(?:\d\d)?"
_DATE_AND_CLOCK = (
    rf"(?i)^(?P<date>.*?)(?:(?:[ T_,]|\bat\b)+(?P<clock>{_CLOCK}) ?(?P<zone>Z|UTC|GMT|)(?P<offset>{_OFFSET}|))?$"
)
# How each month's name starts in English, German, Dutch, French, Spanish, Portuguese and Italian.
_MONTHS = {
    **{"jan": "jan|jän|ene|gen", "feb": "feb|f[eé]v", "mar": "m[aä]r|mrz|maa|mrt", "apr": "a[pbv]r"},
    **{"may": "ma[yig]|mei", "jun": "jun|juin|giu", "jul": "jul|juil|lug", "aug": "aug|ago|ao[uû]"},
    **{"sep": "se[pt]", "oct": "o[ckut]t", "nov": "nov", "dec": "d[eé][cz]|dic"},
}
_MONTH = rf"(?:{'|'.join(_MONTHS.values())})[^\W\d_]*\.?"
# What the cells of a time column look like. They find the column; whether each is a real time shows later.
CLOCK = re.compile(rf"(?i){_CLOCK}")
_DAYS = (
    r"\d{4}[-/.年] ?\d\d?[-/.月] ?\d\d?日?",
    r"\d\d?(?:[-/]|\. ?)\d\d?[-/.] ?(?:\d\d){1,2}\.?",
    r"\d{8}T\d{4,6}Z?",
    rf"\d\d?[a-z]{{0,2}}[-/. ]*{_MONTH}[-/, ]*\d{{2,4}}",
    rf"{_MONTH}[- ]\d\d?[a-z]{{0,2}}[-, ]+\d{{2,4}}",
    rf"\d{{4}}[- ]{_MONTH}[- ]\d\d?",
)
DATE = re.compile(
    rf"(?i)(?:[a-z]+,? )?(?:{'|'.join(_DAYS)})(?:(?:[ T_,]|\bat\b)+{_CLOCK} ?[a-z]{{0,5}}(?:{_OFFSET})?)?"
)
MIDNIGHT = r"(?i)[ T](00?:00[:.0]*|12:00(:00)? ?am)$"  # how a date alone is often written
_SERIAL = "Excel serial days"
_UNIX_EPOCH_AS_SERIAL = 25_569
# Each way of counting has its own range for the years 1980 to 2100: the name, microseconds a unit, and its zero.
_COUNTS = (
    (_SERIAL, 86_400e6, _UNIX_EPOCH_AS_SERIAL),
    ("Unix seconds, in UTC", 1e6, 0),
    ("Unix milliseconds, in UTC", 1e3, 0),
    ("Unix microseconds, in UTC", 1, 0),
    ("Unix nanoseconds, in UTC", 1e-3, 0),
)
_COUNTED_RANGE = (3.2e14, 4.1e15)
_DIGITS_OF_A_DATE = r"^(19|20)\d\d(0[1-9]|1[012])([012]\d|3[01])(\d\d){0,3}$"
_YEAR_LAST = r"^(?:\p{L}+,? )?(?P<first>\d\d?)[-/. ]+(?P<second>\d\d?)[-/. ]+(?P<year>\d{4}|\d\d)\.?$"
_DEFAULTS = (datetime(2001, 1, 1), datetime(2003, 3, 3))
_ANY_DAY = "2000-01-01"


class OpenDateOrderError(DataError):
    """Nothing in the column tells the day from the month; something outside it still may."""


class Stamps(NamedTuple):
    clock: np.ndarray  # datetime64[us]; NaT where unreadable
    is_utc: np.ndarray  # true where the cell had an offset, which has been applied
    day_first: bool | None = None  # the order that the dates proved
    counted: str = ""  # what numbers among the cells were taken to count

    @property
    def unix(self) -> bool:
        return self.counted not in ("", _SERIAL)

    def take(self, rows: np.ndarray) -> "Stamps":
        return self._replace(clock=self.clock[rows], is_utc=self.is_utc[rows])


def parse_stamps(cells: pa.Array, day_first: bool | None) -> Stamps:
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        zone = getattr(cells.type, "tz", None)
        clock = cells.cast(pa.timestamp("us", zone), safe=False).to_numpy(zero_copy_only=False)
        return Stamps(clock, np.full(len(cells), zone is not None))
    if pa.types.is_floating(cells.type):
        with suppress(pa.ArrowInvalid):  # As a float, 20240131080000 would be written with an exponent.
            cells = cells.cast(pa.int64())
    if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                return parse_stamps(cells.cast(pa.timestamp("us", zone)), day_first)
    # Not plain ISO. A long record has few distinct dates and times of day, so each is parsed once.
    texts = pc.replace_substring_regex(as_text(cells), r"^(\d{4})年 ?(\d+)月 ?(\d+)日 ?", r"\1-\2-\3 ")
    texts = pc.utf8_rtrim_whitespace(pc.replace_substring_regex(texts, r"\s+", " "))
    date, clock, zone, offset = pc.extract_regex(texts, _DATE_AND_CLOCK).flatten()
    dates = date.dictionary_encode()
    clocks = pc.binary_join_element_wise(clock, offset, "").dictionary_encode()
    days, counted = _counted(_numbers(dates.dictionary))
    written = np.isnat(days)
    days[written], proved = _days(dates.dictionary.filter(written), day_first)
    is_utc = pc.or_(pc.not_equal(zone, ""), pc.not_equal(offset, "")).to_numpy(zero_copy_only=False)
    if counted not in ("", _SERIAL):
        is_utc = is_utc | ~written[dates.indices.to_numpy()]
    moments = days[dates.indices.to_numpy()] + _times_of_day(clocks.dictionary)[clocks.indices.to_numpy()]
    return Stamps(moments, is_utc, proved, counted)


def is_counted_time(texts: list[str]) -> bool:
    """Whether most of these cells are serial days, Unix times or dates written as bare digits."""
    digits = sum(bool(re.match(_DIGITS_OF_A_DATE, text)) for text in texts)
    return 2 * max(digits, (~np.isnat(_counted(_numbers(pa.array(texts, pa.string())))[0])).sum()) > len(texts)


def order_shown_by(numbers: np.ndarray, cells: pa.Array) -> bool | None:
    """Whether the day comes first in `cells`, if `numbers` count the same times. WinCC counts millionths of days."""
    written = [parse_stamps(cells[: len(numbers)], order).clock for order in (True, False)]
    for counted, _ in (_counted(numbers), _counted(numbers / 1e6)):
        by_day, by_month = ((abs(counted - clock) < np.timedelta64(1, "D")).mean() for clock in written)
        if by_day != by_month and max(by_day, by_month) > 0.9:
            return bool(by_day > by_month)
    return None


def _numbers(texts: pa.Array) -> np.ndarray:
    """NaN for all but plain numbers. 2024013108 is a date, unless its neighbours cannot be."""
    is_number = pc.match_substring_regex(texts, r"^\d+([.,]\d+)?([eE]\+?\d+)?$")
    if pc.all(pc.match_substring_regex(texts.filter(is_number), _DIGITS_OF_A_DATE)).as_py() is not False:
        return np.full(len(texts), np.nan)
    numbers = pc.if_else(is_number, pc.replace_substring(texts, ",", "."), None)
    return numbers.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _counted(numbers: np.ndarray) -> tuple[np.ndarray, str]:
    """The times by the way of counting that fits most numbers, and its name."""
    clock = np.full(len(numbers), np.datetime64("NaT", "us"))
    readings = {name: (numbers - zero) * unit for name, unit, zero in _COUNTS}
    fits = {name: (each > _COUNTED_RANGE[0]) & (each < _COUNTED_RANGE[1]) for name, each in readings.items()}
    name = max(fits, key=lambda name: fits[name].sum())
    if 2 * fits[name].sum() <= (~np.isnan(numbers)).sum():
        return clock, ""
    microseconds = readings[name][fits[name]]
    # A third of a day has no exact decimal form, so serial days are meant to the second where that keeps them apart.
    in_seconds = name == _SERIAL and len(np.unique(microseconds.round(-6))) == len(np.unique(microseconds))
    clock[fits[name]] = microseconds.round(-6 if in_seconds else -3).astype(np.int64)
    return clock, name


def unreadable_time(cell: str) -> DataError:
    return DataError(f"Cannot read {cell} as a time. Write it as 2024-01-31 08:00, or set `time_format`.")


def _times_of_day(clocks: pa.Array) -> np.ndarray:
    texts = pc.replace_substring_regex(clocks, r"^(\d+)\.(\d+)\.", r"\1:\2:").to_pandas()
    texts = texts.str.replace(",", ".")
    day_ends = texts.str.match("24:00").to_numpy()
    moments = _ANY_DAY + " " + texts.str.replace("^24:00", "00:00", regex=True)
    since = pd.to_datetime(moments, format="mixed", utc=True, errors="coerce") - pd.Timestamp(_ANY_DAY, tz="UTC")
    return since.to_numpy("timedelta64[us]") + day_ends * np.timedelta64(1, "D")


def _days(dates: pa.Array, day_first: bool | None) -> tuple[np.ndarray, bool | None]:
    fields = pc.extract_regex(dates, _YEAR_LAST)
    year_last = fields.is_valid().to_numpy(zero_copy_only=False)
    days = np.empty(len(dates), "datetime64[us]")
    days[~year_last] = [_spelt_out(text) for text in dates.filter(~year_last).to_pylist()]
    if not year_last.any():
        return days, None
    texts = pc.binary_join_element_wise(*fields.filter(year_last).flatten(), "/").to_pandas()
    days[year_last], proved = _in_one_order(texts, dates.filter(year_last), day_first)
    _refuse_swapped(pd.DatetimeIndex(days[year_last]).dropna(), pd.DatetimeIndex(days[~year_last]).dropna())
    return days, proved


def _refuse_swapped(texts: pd.DatetimeIndex, dates: pd.DatetimeIndex) -> None:
    """A spreadsheet set to the other order converts the days up to the 12th, wrongly, and leaves the rest as text."""
    if len(texts) and len(dates) and (texts.day > 12).all() and (dates.day <= 12).all():
        swapped = pd.to_datetime(dates.strftime("%Y-%d-%m"))
        if np.ptp(texts.append(swapped).to_numpy()) < np.ptp(texts.append(dates).to_numpy()):
            raise DataError(
                f"Dates such as {dates[(dates != swapped).argmax()].date()} seem to have had day and month swapped by "
                "a spreadsheet, which left the days after the 12th as text. Use the original export."
            )


def _spelt_out(text: str) -> datetime | None:
    """A date with the year first or the month named, which reads one way only."""
    from dateutil.parser import parse  # type: ignore[import-untyped, unused-ignore]

    # The month is checked here because dateutil would read 2024-13-01 as a day in January.
    if not re.search(r"(?i)^\d{4}\D+(0?\d|1[012])\D|^\d{4}(0\d|1[012])\d\d|[^\W\d]{3}", text):
        return None
    if ":" in text:  # a second time of day, or an offset that has lost its plus sign
        return None
    for month, starts in _MONTHS.items():
        text = re.sub(rf"(?i)(?<![^\W\d_])(?:{starts})[^\W\d_]*", month, text)
    try:
        # Two defaults expose a year, month or day that the text does not give.
        text += "00" if len(text) == 10 and text.isdigit() else ""  # an hour with no minutes
        one, other = (parse(text, default=default, tzinfos=_no_zone) for default in _DEFAULTS)
    except (ValueError, OverflowError):
        return None
    return one if one == other and 1900 <= one.year < 2200 else None


def _no_zone(name: str | None, offset: int | None) -> None:
    if name or offset is not None:
        raise ValueError("abbreviations such as CST name more than one zone")


def _in_one_order(texts: pd.Series, as_written: pa.Array, day_first: bool | None) -> tuple[np.ndarray, bool | None]:
    def read(schema: str) -> pd.Series:
        short, full = (pd.to_datetime(texts, format=schema.format(year), errors="coerce") for year in "yY")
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
        raise DataError(f"{example(against)} contradicts `day_first`. Change one of them.")
    days = by_day if day_first or only_day.any() else by_month
    if day_first is None:
        by_year = read("%{}/%m/%d")
        if by_year.notna().all() and by_year.max() - by_year.min() < days.max() - days.min():
            raise DataError(
                f"'{as_written[0]}' may have the year first or last. "
                "If it is last, set `day_first`; if it is first, set `time_format`, such as '%y.%m.%d %H:%M'."
            )
        if not (only_day | only_month).any() and (open_dates := days.notna() & (by_day != by_month)).any():
            raise OpenDateOrderError(
                f"{example(open_dates)} may have the day or the month first, and no other date settles it. "
                "Set `day_first` to true or false, or write dates as 2024-01-31."
            )
    return days.to_numpy(), bool(only_day.any()) if (only_day | only_month).any() else None
