"""What each column is for: which hold times, and which tags belong to them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import pairwise, takewhile
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from ...config import Reading
from ...errors import DataError
from ...utils.names import listing, match_names, suggest
from .numbers import as_text, is_numeric
from .quality import QUALITY
from .records import NoRecordsError
from .time_parts import CALENDAR, HOW_TO_SAY
from .times import CLOCK, DATE, MIDNIGHT, is_counted_time

_SAMPLE_ROWS = 50
_NO_DATE = re.compile(r"0?0\.|\d+\.00|.*\.00$|(1[3-9]|2\d)\.(1[3-9]|[2-5]\d)")
_CLOCK_NAME = re.compile(
    r"(?i)(local\W?|utc\W?)?(time|zeit|uhrzeit|hora|heure|tijd|hhmm(ss)?)(\W*(utc|local|of day)\W?)?"
    r"|(\w{1,5}[\W_])?(hour|hr|hh|stunde)([\W_]+(ending|beginning|\w{3}\)))?"
)
_FINER_NAME = re.compile(r"(?i)min(ute)?|sec(ond)?")
_TIME_NAME = re.compile(
    r"(?i)(?!.*(zone|range|interval|step|:$))(.*[\W_])?"
    r"(date|yyyymmdd|time|ts|stamp|epoch|unix|datum|zeit|uhrzeit|fecha|hora|heure|horodat|tijd|czas|дата|время|时间|時間|日期|日時|日付|時刻)"
    r"(time|stamp|string|stempel|punkt|age)*([\W_].*)?"
)


class Block(NamedTuple):
    """The positions of one table's columns. Several may stand side by side."""

    times: list[int]  # the date, and then the time of day
    time_format: str | None
    tags: dict[int, str]
    date_parts: int = 1  # how many of `times` make the date


def tidy_name(name: object) -> str:
    text = " ".join(unicodedata.normalize("NFC", str(name)).split())
    return "" if text == "__index_level_0__" or not text.strip(",;|") else text


def is_time_name(name: str) -> bool:
    return len(name) < 40 and bool(_TIME_NAME.fullmatch(name))


def find_blocks(
    names: list[str], above: Sequence[Sequence[str]], columns: list[pa.Array], options: Reading
) -> list[Block]:
    """`columns` are the first cells under `names`."""

    @cache
    def sample(position: int) -> list[str]:
        return [text for text in as_text(columns[position][:_SAMPLE_ROWS]).to_pylist() if text]

    def holding(pattern: re.Pattern[str]) -> list[int]:
        return [each for each in texts if 2 * sum(map(bool, map(pattern.fullmatch, sample(each)))) > len(sample(each))]

    def clock_beside(date: list[int]) -> list[int]:
        """The time of day, or the hour, minute and second; and any column of AM and PM."""
        days = list(zip(*map(sample, date), strict=False))
        repeats = len(set(days)) < len(days)
        if any(":" in re.sub(MIDNIGHT, "", text) for text in sample(date[0])):
            return []
        # Beside dates that repeat, numbers under a heading for the time are the time of day, if they run one way.
        fitting = [
            each
            for each, name in enumerate(names)
            if each not in (*date, *dates) and sample(each) and _CLOCK_NAME.fullmatch(name)
            if name.casefold() in ("hour", "hr") or (repeats and _runs_one_way(days, sample(each)))
        ]
        fitting += [each for each in clocks if is_time_name(names[each]) or (repeats and abs(each - date[-1]) == 1)]
        if not fitting:
            return []
        clock = min(fitting, key=lambda each: abs(each - date[-1] - 0.1))
        later = range(clock + 1, min(clock + 3, len(names)))
        is_part = [
            _FINER_NAME.fullmatch(names[each]) or {text.upper() for text in sample(each)} & {"AM", "PM"}
            for each in later
        ]
        return [clock, *later[: len(list(takewhile(bool, is_part)))]]

    texts = [position for position, cells in enumerate(columns) if not is_numeric(cells)]
    dates, clocks = holding(DATE), holding(CLOCK)
    # 18.05.24 may be either; a column of times of day soon shows one that is no date.
    clocks = [each for each in clocks if each not in dates or any(map(_NO_DATE.match, sample(each)))]
    dates = [each for each in dates if each not in clocks]
    if parts := _parts_of_time(names, options, bool(dates)):
        is_calendar = [names[each].lower() for each in parts[:3]] == list(CALENDAR)
        parts += clock_beside(parts) if is_calendar and not options.time_columns else []
        others = {each: name for each, name in enumerate(names) if each not in parts}
        return [Block(parts, options.time_format, _told_apart(others, above), 3 if is_calendar else 1)]
    time = listing(options.time_columns)
    named = match_names([time, "time"] if time else [], names)
    if named:
        first = names.index(next(iter(named.values())))
    else:
        by_name = [position for position, name in enumerate(names) if is_time_name(name)]
        counted = (each for each in [*by_name, 0] if each < len(names) and is_counted_time(sample(each)))
        found = dates or list(counted) or by_name
        if not (found := [each for each in found if not (time and names[each])]):
            cause = f"There is no time column '{time}'." if time else "No column holds dates."
            hint = suggest(time or "time", [name[:60] for name in names if name])
            raise NoRecordsError(f"{cause} {hint} {HOW_TO_SAY} If it counts seconds, set `start` too.")
        first = found[0]
        # A sheet of notes may have a heading that sounds like a time, with no time under it.
        if (
            first not in (*dates, *clocks)
            and sample(first)
            and not any(re.match(r"\w{0,9}\W{0,2}\d", each) for each in sample(first))
        ):
            raise NoRecordsError(f"No column holds dates. {HOW_TO_SAY}")
    if (
        (
            first in clocks
            or (first not in dates and _CLOCK_NAME.fullmatch(names[first]) and not is_counted_time(sample(first)))
        )
        and not options.start
        and (days := dates or [each for each in (first - 1,) if each >= 0 and is_counted_time(sample(each))])
    ):
        clocks, first = [first, *clocks], min(days, key=lambda each: abs(each - first + 0.1))

    copies = [each for each, name in enumerate(names) if name and name == names[first]]
    starts = _table_starts(names, sorted({first, *dates, *copies}), first)
    time_format = options.time_format if not time or time in named else None
    times = [[start, *([] if time_format or options.start else clock_beside([start]))] for start in starts]
    edges, taken = [0, *starts[1:], len(names)], {each for own in times for each in own}
    tags = [[each for each in range(*edge) if each not in taken] for edge in pairwise(edges)]
    distinct = _told_apart({each: names[each] for block in tags for each in block}, above)
    return [
        Block(own, time_format, {each: distinct[each] for each in block})
        for own, block in zip(times, tags, strict=True)
    ]


def _parts_of_time(names: list[str], options: Reading, has_dates: bool) -> list[int]:
    """The columns that `time` lists, or else those that are named as the year, month and day."""
    wanted = options.time_columns or (() if has_dates else CALENDAR)
    found = match_names(wanted, names)
    return [names.index(found[name]) for name in wanted] if len(found) == len(wanted) > 1 else []


def _runs_one_way(days: list[tuple[str, ...]], clocks: list[str]) -> bool:
    numbers = pd.to_numeric(pd.Series(clocks).str.replace(",", "."), errors="coerce")
    steps = (
        numbers.diff()[[False, *(one == other for one, other in pairwise(days))]]
        if len(days) == len(clocks)
        else numbers[:0]
    )
    return min((steps > 0).sum(), (steps < 0).sum()) <= len(steps) / 5


def _table_starts(names: list[str], dates: list[int], first: int) -> list[int]:
    """A date column starts a table if it repeats the name, follows a blank column, or dates and values alternate."""
    widths = {right - left for left, right in pairwise([*dates, len(names)])}
    if (
        dates[0] == 0
        and len(widths) == 1
        and widths != {1}
        and (len(dates) > 2 or all(is_time_name(names[each]) for each in dates))
    ):
        return dates
    later = [each for each in dates[1:] if names[each] == names[first] or not (names[each - 1] and names[each])]
    later = [each for each in later if each - 1 not in dates and each + 1 < len(names)]
    return [first if first < later[0] else dates[0], *later] if later else [first]


def _told_apart(names: dict[int, str], above: Sequence[Sequence[str]]) -> dict[int, str]:
    """Equal names take in the nearest heading that tells them apart."""

    def doubled(spellings: dict[int, str]) -> list[str]:
        return [name for name, count in Counter(spellings.values()).items() if name and count > 1]

    # `Quality` after each tag is that tag's.
    marks = set(filter(QUALITY.fullmatch, doubled(names) if not any(map(any, above)) else ()))
    names = names | {each: f"{names.get(each - 1, '')} {names[each]}" for each in names if names[each] in marks}
    if not (twice := doubled(names)):
        return names
    for row in above:
        headings = {each: row[min(each, len(row) - 1)] for each in names}
        joined = {each: f"{headings[each]} {name}".strip() if name in twice else name for each, name in names.items()}
        if not doubled(joined):
            return joined
    quoted = listing(f"'{name}'" for name in twice)
    raise DataError(f"More than one column is named {quoted}. Rename the copies, or list the rows in `header_row`.")
