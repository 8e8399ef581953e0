"""Tables in which key columns say which series a row belongs to: a tag's name, a unit, a sample point."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ...config import Reading
from ...errors import DataError
from ...utils.names import listing, match_names, suggest
from ..size_limits import check_size
from .columns import tidy_name
from .numbers import Tag, as_text
from .quality import QUALITY
from .records import SIZE_FIX
from .series_keys import IDENTIFIER, TAG_NAME, further_keys, may_be_key, split_series

MAX_COLUMNS = 12  # in a wider table, only a column that is named as a key can be one
_VALUE = re.compile(
    r"(?i)(v|num(eric)?|float|real|double|tag|var|result|measured|reported|raw|data)?[\W_]?value"
    r"|val|result|reading|state|(mess)?wert|valeur|valor|значение|数?值"
)
_SYSTEM_ROW = re.compile(r"\$.*\$|")  # such as WinCC's $RT_OFF$


class Layout(NamedTuple):
    """Positions of columns. A wide table has no keys."""

    keys: list[int]  # in the order in which they make up a name
    values: list[int]
    qualities: list[int]  # those that may hold the quality of a whole row
    is_long: bool  # the keys alone name a tag


def is_value_name(name: str) -> bool:
    """It says nothing of what was measured."""
    return bool(_VALUE.fullmatch(name))


def find_layout(
    tags: dict[int, Tag],
    column: Callable[[int], pa.Array | None],
    numbers: Callable[[int], np.ndarray],
    times: np.ndarray,
    options: Reading,
) -> Layout:
    """`column` gives the cells of those that were kept. A long table shows by its header, or by its rows."""
    positions = {tag.name: position for position, tag in tags.items() if tag.name}

    def find(key: str, given: tuple[str, ...], pattern: re.Pattern[str]) -> list[int]:
        if len(found := match_names(given, positions)) < len(given) and not options.is_lenient:
            absent = next(name for name in given if name not in found)
            raise DataError(f"There is no column '{absent}' for `{key}`. {suggest(absent, positions)}")
        names = list(found.values()) or filter(pattern.fullmatch, positions)
        return [positions[name] for name in names if column(positions[name]) is not None]

    declared, qualities = bool(match_names(options.tag or (), positions)), find("quality", options.quality, QUALITY)
    # Numbers under a heading such as `sensor` are readings, unless it says that they are identifiers.
    named = [] if options.tag == () else find("tag", options.tag or (), TAG_NAME)
    named = [each for each in named if declared or tags[each].is_text() or IDENTIFIER.search(tags[each].name)]
    named = named if declared else sorted(named, key=lambda each: not tags[each].is_text())[:1]
    numeric = [each for each in positions.values() if each not in named + qualities and not tags[each].is_text()]
    values = find("value", (options.value,) if options.value else (), _VALUE)
    values = [each for each in values if tags[each].numbers] or [each for each in values if each in numeric]
    values = [each for each in values if tags[each].name.lower().strip("_") == "value"] or values
    if len(values) != 1 and len(values := numeric) != 1:
        if declared and not (values := [each for each in numeric if tags[each].numbers]):
            raise DataError(f"Set `value` to the column that holds the readings: {listing(positions)}.")
        named = named if declared else []  # among several readings, it is a key only if the rows show that

    candidates = {
        each: cells
        for each in positions.values()
        if options.tag != () and each not in named + qualities and values != [each]
        if (cells := column(each)) is not None
        if tags[each].is_text() or may_be_key(tags[each].name) or not np.nanmax(numbers(each) % 1, initial=0)
    }
    # A key that is blank for some tags qualifies a name, as in "Nitrate as N". Any other says whose it is.
    blank = {
        each for each, cells in candidates.items() if cells.null_count or "" in as_text(cells.unique()).to_pylist()
    }
    candidates = {
        each: cells for each, cells in candidates.items() if named or may_be_key(tags[each].name) or each not in blank
    }
    keys = [cells for each in named if (cells := column(each)) is not None]
    found = (
        further_keys(tags, candidates, keys, times, {each: numbers(each) for each in values[-8:]}) if candidates else []
    )
    if not (
        ordered := [each for each in found if each not in blank] + named + [each for each in found if each in blank]
    ):
        return Layout([], values, qualities, False)
    values = [each for each in (values if named or options.value else numeric) if each not in ordered]
    # Such as a site's number beside its name
    values = [
        each for each in values if not (may_be_key(name := tags[each].name) and IDENTIFIER.search(name))
    ] or values
    are_names = all(tags[each].is_text() and not may_be_key(tags[each].name) for each in ordered)
    is_long = len(values) == 1 and (bool(named) or is_value_name(tags[values[0]].name) or are_names)
    return Layout(ordered, values, qualities, is_long)


def is_system_row(names: pa.Array) -> np.ndarray:
    words = as_text(names).dictionary_encode()
    return np.array([bool(_SYSTEM_ROW.fullmatch(name)) for name in words.dictionary.to_pylist()], bool)[
        words.indices.to_numpy()
    ]


def series_names(keys: list[pa.Array]) -> tuple[np.ndarray, list[str]]:
    """Each row's series, and their names in the order of their first rows."""
    words = [as_text(cells) for cells in keys]
    series = pd.Series(np.zeros(len(words[0]), int))
    for cells in words:
        series[:] = split_series(series, cells)
    first = np.unique(series, return_index=True)[1]
    check_size("The table", 0, len(first), SIZE_FIX)
    spellings = [
        tidy_name(" ".join(each)) for each in zip(*(cells.take(first).to_pylist() for cells in words), strict=True)
    ]
    numbers, names = pd.Index(spellings, dtype=object).factorize()
    return numbers[series], list(names)


def rows_of_each_series(
    series: np.ndarray, names: list[str], rows: np.ndarray, notes: list[str]
) -> Iterator[tuple[str, np.ndarray]]:
    for number, places in pd.Series(rows).groupby(series[rows]).indices.items():
        if _SYSTEM_ROW.fullmatch(name := names[number]):
            notes.append(f"Set aside {len(places):,} row(s) of '{name}', which is no tag.")
        else:
            yield name, rows[places]
