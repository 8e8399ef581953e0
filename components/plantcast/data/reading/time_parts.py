"""A time that is spread over several columns, is written in a stated format, or counts from a start."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import DataError
from .numbers import as_text
from .times import MIDNIGHT

CALENDAR = {"year": "%Y", "month": "%m", "day": "%d", "hour": "%H", "minute": "%M", "second": "%S"}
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


def date_and_clock(dates: pa.Array, clocks: pa.Array, name: str) -> pa.Array:
    # A spreadsheet keeps 24:00 as the first day of its calendar.
    texts = pc.replace_substring_regex(as_text(clocks), r"^1900-01-01( 00:00:00)?$", "24:00").to_pandas()
    is_number = texts.str.fullmatch(r"\d{1,9}([.,]\d+(e-\d+)?)?")
    if is_number.any():
        texts[is_number] = _clocks_from(texts[is_number].str.replace(",", ".").astype(float).to_numpy(), name)
    days = pc.replace_substring_regex(as_text(dates), MIDNIGHT, "")
    return pc.binary_join_element_wise(days, pa.array(texts, pa.string()), " ")


def _clocks_from(numbers: np.ndarray, name: str) -> list[str]:
    """All must be fractions of a day, hours, HHMM or HHMMSS."""
    most, is_whole = numbers.max(), not (numbers % 1).any()
    digits = numbers * (100 if most <= 2400 else 1)
    if most <= 1 and not is_whole:
        seconds = numbers * 86_400
    elif most <= 24 and not (numbers % 0.25).any():
        seconds = numbers * 3600
    elif is_whole and most <= 240_000 and (digits % 100 < 60).all() and (digits % 10_000 < 6000).all():
        seconds = digits // 10_000 * 3600 + digits % 10_000 // 100 * 60 + digits % 100
    else:
        raise DataError(f"The numbers in '{name}' are no times of day that are known. {HOW_TO_SAY}")
    return [f"{each // 3600:02}:{each // 60 % 60:02}:{each % 60:02}" for each in seconds.round().astype(int).tolist()]
