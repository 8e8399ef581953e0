"""Tables in which key columns say which series a row belongs to: a tag's name, a unit, a sample point."""

import re
from collections.abc import Callable, Iterator, Mapping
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

MAX_COLUMNS = 12  # in a wider table, only a column that is named as a key can be one
_TAG = re.compile(
    r"(?i)((pi)?[\W_]?(tag|var|variable|point|param|parameter|signal|sensor|item|channel|entity|series|field|"
    r"analysis|analyte|metric|test)"
    r"[\W_]?(name|id|path|index)?|name|messstelle|тег|параметр|位号|测点)"
)
_PLACE = re.compile(
    r"(?i)(.*[\W_])?(unit|site|station|location|device|asset|line|train|well|facility|plant|point|basis|measurement)"
    r"[\W_]?(name|id|no|code)?"
)
_IDENTIFIER = re.compile(r"(?i)(id|index|name|tag|no|code)$")
_VALUE = re.compile(r"(?i)(\w*[\W_]?value|val|result|reading|(mess)?wert|valeur|valor|значение|数?值)")
_SYSTEM_ROW = re.compile(r"\$.*\$|")  # such as WinCC's $RT_OFF$
_MAX_SERIES = 5000


class Layout(NamedTuple):
    """Positions of columns. A wide table has no keys."""

    keys: list[int]  # in the order in which they make up a name
    values: list[int]
    qualities: list[int]  # those that may hold the quality of a whole row
    is_long: bool  # the keys alone name a tag


def may_be_key(name: str) -> bool:
    return bool(_TAG.fullmatch(name) or _PLACE.fullmatch(name) or QUALITY.fullmatch(name))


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

    declared = len(match_names(options.tag, positions))
    named, qualities = find("tag", options.tag, _TAG), find("quality", options.quality, QUALITY)
    values = find("value", (options.value,) if options.value else (), _VALUE)
    # Numbers under a heading such as `sensor` are readings, unless it says that they are identifiers.
    named = [each for each in named if declared or tags[each].is_text() or _IDENTIFIER.search(tags[each].name)]
    named = named if declared else sorted(named, key=lambda each: not tags[each].is_text())[:1]
    others = [each for each in positions.values() if each not in named + qualities]
    numeric = [each for each in others if not tags[each].is_text()]
    values = [each for each in values if tags[each].numbers] or values
    values = [each for each in values if tags[each].name.lower().strip("_") == "value"] or values
    values = values if len(values) == 1 and (named or len(tags) <= MAX_COLUMNS) else numeric
    if len(values) != 1:
        if declared and not (values := [each for each in numeric if tags[each].numbers]):
            raise DataError(f"Set `value` to the column that holds the readings: {listing(positions)}.")
        named = named if declared else []  # among several readings, it is a key only if the rows show that

    candidates = {
        each: cells
        for each in positions.values()
        if each not in named + qualities and values != [each] and (cells := column(each)) is not None
        if tags[each].is_text() or not np.nanmax(numbers(each) % 1, initial=0)
    }
    keys = [as_text(cells) for each in named if (cells := column(each)) is not None]
    found = _further_keys(
        tags, candidates, keys, times, [numbers(each) for each in values[-8:] if each not in candidates]
    )
    # A key that is blank for most tags qualifies a name, as in "Nitrate as N". Any other says whose it is.
    after = [each for each in found if named and "" in as_text(candidates[each]).unique().to_pylist()]
    ordered = [each for each in found if each not in after] + named + after
    values = [each for each in (values if ordered else numeric) if each not in ordered]
    if ordered:  # such as a site's number beside its name
        values = [
            each for each in values if not (may_be_key(name := tags[each].name) and _IDENTIFIER.search(name))
        ] or values
    is_long = len(values) == 1 and (bool(named) or all(tags[each].is_text() for each in ordered))
    return Layout(ordered, values, qualities, is_long and bool(ordered))


def _further_keys(
    tags: Mapping[int, Tag],
    candidates: Mapping[int, pa.Array],
    keys: list[pa.Array],
    times: np.ndarray,
    readings: list[np.ndarray],
) -> list[int]:
    """The columns without which two series would be averaged, or blended into one."""
    rows, found = pd.DataFrame({"time": times, "series": 0}), list[int]()
    for cells in keys:
        rows["series"] = _split(rows["series"], cells)
    # A row that only repeats another is no second series.
    kept = ~np.isnat(times)
    if (is_repeat := rows.duplicated(keep=False).to_numpy()).any() and readings:
        kept[is_repeat] &= (
            ~rows[is_repeat].assign(**{str(n): each[is_repeat] for n, each in enumerate(readings)}).duplicated()
        )
    for each in sorted(candidates, key=lambda each: (not may_be_key(tags[each].name), not tags[each].is_text())):
        name, is_text = tags[each].name, tags[each].is_text()
        is_named = may_be_key(name) and (is_text or bool(_IDENTIFIER.search(name)))
        if not (is_text or is_repeat.any() or is_named):
            continue
        before, after = rows[kept], rows.assign(series=_split(rows["series"], candidates[each]))[kept]
        most = min(_MAX_SERIES, len(after) / 1.5 + 2 if is_text or is_named else len(after) / 4)
        if not before["series"].nunique() < after["series"].nunique() <= most:
            continue
        split = after.groupby(before["series"])["series"].transform("nunique") > 1
        repeats, left = before[split].duplicated().sum(), after[split].duplicated().sum()
        parts_repeats = repeats - left > (0.1 if is_named else 0.3) * split.sum() and (is_text or is_named or not left)
        if parts_repeats or ((is_text or is_named) and _are_blended(before[split], after[split], readings, is_named)):
            rows["series"] = _split(rows["series"], candidates[each])
            found.append(each)
    return found


def _split(series: pd.Series, cells: pa.Array) -> np.ndarray:
    words = as_text(cells).dictionary_encode()
    return pd.factorize(series.to_numpy() * len(words.dictionary) + words.indices.to_numpy())[0]


def _are_blended(before: pd.DataFrame, after: pd.DataFrame, readings: list[np.ndarray], is_named: bool) -> bool:
    """Rows of the finer series alternate in time and, unless the key's name says enough, the reading jumps then."""
    order = before.sort_values(["series", "time"], kind="stable").index
    is_same = np.diff(before["series"][order]) == 0
    switches = (np.diff(after["series"][order]) != 0)[is_same]
    if switches.sum() < 3 or switches.mean() < 0.2:
        return False
    if is_named or len(readings) != 1:
        return is_named
    values = pd.Series(readings[0][order], order)
    within = values.groupby(after["series"]).diff().abs().median()
    return bool(pd.Series(np.abs(np.diff(values))[is_same][switches]).median() > 5 * within)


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
        series[:] = _split(series, cells)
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
