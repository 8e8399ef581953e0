"""Tables with a row for each reading: a tag's name, a time, a value and perhaps its quality."""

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
from .quality import QUALITY, good_marks
from .records import SIZE_FIX

MAX_COLUMNS = 12
_TAG = re.compile(
    r"(?i)((pi)?\W?(tag|var|variable|point|param|parameter|signal|sensor|item|channel|"
    r"analysis|analyte|metric|test)"
    r"[\W_]?(name|id|path|index)?|name|messstelle|тег|параметр|位号|测点)"
)
_IDENTIFIER = re.compile(r"(?i)(id|index|name|tag)$")
_VALUE = re.compile(r"(?i)(\w*[\W_]?value|val|result|reading|(mess)?wert|valeur|valor|значение|数?值)")
_SYSTEM_ROW = re.compile(r"\$.*\$|")  # such as WinCC's $RT_OFF$


class Keys(NamedTuple):
    names: pa.DictionaryArray  # each row's tag
    value: int  # the position of the values
    good: np.ndarray  # whether each row's quality lets it count
    notes: list[str]


def find_keys(
    tags: dict[int, Tag], column: Callable[[int], pa.Array], times: np.ndarray, options: Reading
) -> Keys | None:
    """None for a wide table. A long one shows by its header, or by text that tells rows of one time apart."""
    positions = {tag.name: position for position, tag in tags.items() if tag.name}

    def find(key: str, pattern: re.Pattern[str]) -> list[int]:
        if (given := getattr(options, key)) is None:
            return [position for name, position in positions.items() if pattern.fullmatch(name)]
        if not (found := match_names([given], positions)):
            raise DataError(f"There is no column '{given}' for `{key}`. {suggest(given, positions)}")
        return [positions[found[given]]]

    def tells_rows_apart(position: int) -> bool:
        pairs = pd.DataFrame({"time": times, "tag": as_text(column(position)).dictionary_encode().indices})
        return len(pairs.drop_duplicates()) > 1.5 * pairs["time"].nunique(dropna=False)

    named, values, qualities = find("tag", _TAG), find("value", _VALUE), find("quality", QUALITY)
    # Numbers under a heading such as `sensor` are readings, unless it says that they are identifiers.
    named = [each for each in named if options.tag or tags[each].is_text() or _IDENTIFIER.search(tags[each].name)]
    others = [position for position in positions.values() if position not in named + qualities]
    texts = [position for position in named + others if tags[position].is_text()]
    values = [each for each in values if tags[each].numbers] or values
    if not (named and values):
        values = values or [position for position in others if not tags[position].is_text()]
        named = named or [position for position in texts if tells_rows_apart(position)]
    if len(values) != 1 and options.tag:
        raise DataError(f"Set `value` to the column that holds the readings: {listing(positions)}.")
    if not named or len(values) != 1:
        return None

    tag = next((position for position in named if position in texts), named[0])
    notes = [f"Read as long format, with tags in '{tags[tag].name}' and values in '{tags[values[0]].name}'."]
    if unused := [f"'{name}'" for name, each in positions.items() if each not in (tag, *values, *qualities[:1])]:
        notes.append(f"Set aside the column(s) {listing(unused)}.")
    names = as_text(column(tag)).dictionary_encode()
    good = np.ones(len(times), bool)
    if qualities:
        is_tag = np.array([not _SYSTEM_ROW.fullmatch(name) for name in names.dictionary.to_pylist()], bool)
        counts = is_tag[names.indices.to_numpy()] & ~np.isnat(times)
        marks, name = as_text(column(qualities[0])).filter(counts).to_pandas(), tags[qualities[0]].name
        good[counts] = passes = marks.isin(good_marks(name, list(marks.unique()), options.good))
        if not passes.all():
            notes.append(
                f"{(~passes).sum():,} value(s) are missing for their '{name}': {listing(marks[~passes].unique())}."
            )
    return Keys(names, values[0], good, notes)


def rows_of_each_tag(
    keys: Keys, times: np.ndarray, values: np.ndarray, rows: np.ndarray, notes: list[str]
) -> Iterator[tuple[str, np.ndarray]]:
    """Tags in the order of their first row."""
    spellings = [tidy_name(name) for name in keys.names.dictionary.to_pylist()]
    check_size("The table", 0, len(spellings), SIZE_FIX)
    numbers, names = pd.Index(spellings).factorize()
    readings = pd.DataFrame({"tag": numbers[keys.names.indices.to_numpy()], "time": times, "value": values}).iloc[rows]
    if (repeats := readings.duplicated(["tag", "time"])).mean() > 1 / 3 < (repeats & ~readings.duplicated()).mean():
        raise DataError(
            "Most tags have several values at one time, so another column also tells them apart. "
            "Set `tag` to the column with the full names, or export one column a tag."
        )
    for number, places in readings.groupby("tag").indices.items():
        if _SYSTEM_ROW.fullmatch(name := names[number]):
            notes.append(f"Set aside {len(places):,} row(s) of '{name}', which is no tag.")
        else:
            yield name, rows[places]
