"""A time that is spread over several columns, is written in a stated format, or counts from a start."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import DataError
from .numbers import as_text
from .times import MIDNIGHT

CALENDAR = ("year", "month", "day")
HOW_TO_SAY = 'Set `time` to the column, or to a list of columns with a `time_format` such as "%Y %j %H%M".'
_DIGITS = {"%Y": 4, "%j": 3} | dict.fromkeys(("%y", "%m", "%d", "%H", "%M", "%S"), 2)
_LONGEST_SECONDS = 1e10


def by_format(parts: list[pa.Array], time_format: str) -> pa.Array:
    """The columns are joined by spaces. A number gets back its leading zeros, and hour 24 ends its day."""
    texts, ends_day = [as_text(part).to_pandas() for part in parts], False
    if len(fields := time_format.split(" ")) == len(parts):
        for place, field in enumerate(fields):
            width = sum(_DIGITS.get(code, 0) for code in re.findall("%.", field))
            texts[place] = texts[place].mask(texts[place].str.isdecimal(), texts[place].str.zfill(width))
            if field.startswith("%H"):
                ends_day, texts[place] = texts[place].str.match("24"), texts[place].str.replace("^24", "00", regex=True)
    try:
        joined = texts[0].str.cat(texts[1:], sep=" ") if texts[1:] else texts[0]
        times = pd.to_datetime(joined, format=time_format, errors="coerce", utc="%z" in time_format)
    except (ValueError, re.error) as error:
        raise DataError(f"Cannot use the `time_format` '{time_format}': {error}.") from None
    return pa.array(times + pd.to_timedelta(ends_day * 1, unit="D"))


def since(start: pd.Timestamp, seconds: pa.Array) -> pa.Array:
    numbers = pd.to_numeric(as_text(seconds).to_pandas().str.replace(",", "."), errors="coerce").astype(float)
    return pa.array(start + pd.to_timedelta((1e6 * numbers.where(numbers.abs() < _LONGEST_SECONDS)).round(), unit="us"))


def date_and_clock(dates: list[pa.Array], clocks: list[pa.Array], name: str) -> pa.Array:
    """From a date or its year, month and day, and from a time of day or its parts."""
    days = pc.replace_substring_regex(pc.binary_join_element_wise(*map(as_text, dates), "-"), MIDNIGHT, "")
    if not clocks:
        return days
    joined = pc.binary_join_element_wise(*map(as_text, clocks), ":")
    joined = pc.replace_substring_regex(joined, r"(?i):([ap]m)$", r" \1")
    # A spreadsheet keeps 24:00 as the first day of its calendar.
    texts = pc.replace_substring_regex(joined, r"^1900-01-01( 00:00:00)?$", "24:00").to_pandas()
    texts = texts.str.replace(r"\b(\d)\b(?![.,])", r"0\1", regex=True) if clocks[1:] else texts
    if (is_number := texts.str.fullmatch(r"[0-9]{1,9}([.,][0-9]+(e-[0-9]+)?)?")).any():
        numbers = texts[is_number].str.replace(",", ".").astype(float).to_numpy()
        texts[is_number] = _clocks_from(numbers, texts.str.fullmatch(r"\d{6}").any(), name)
    return pc.binary_join_element_wise(days, pa.array(texts, pa.string()), " ")


def _clocks_from(numbers: np.ndarray, has_seconds: bool, name: str) -> list[str]:
    """All must be fractions of a day, hours, HHMM or HHMMSS."""
    most, is_whole = numbers.max(), not (numbers % 1).any()
    digits = numbers * (100 if most <= 2400 and not has_seconds else 1)
    if most <= 1 and not is_whole:
        seconds, minutes = numbers * 86_400, (numbers * 1440).round()
        seconds = 60 * minutes if abs(seconds - 60 * minutes).max() < 5 else seconds  # as four decimals leave it
    elif most <= 24 and not has_seconds and not (numbers % 0.25).any():
        seconds = numbers * 3600
    elif is_whole and most <= 240_000 and (digits % 100 < 60).all() and (digits % 10_000 < 6000).all():
        seconds = digits // 10_000 * 3600 + digits % 10_000 // 100 * 60 + digits % 100
    else:
        raise DataError(f"The numbers in '{name}' are no times of day that are known. {HOW_TO_SAY}")
    return [f"{each // 3600:02}:{each // 60 % 60:02}:{each % 60:02}" for each in seconds.round().astype(int).tolist()]
