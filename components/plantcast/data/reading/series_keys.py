"""Which columns tell series apart: those without which two series would be averaged, or blended into one."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from ...errors import DataError
from .numbers import Tag, as_text
from .time_parts import HOW_TO_SAY
from .units import WITH_UNIT

TAG_NAME = re.compile(
    r"(?i)(pi)?[\W_]?(tag|var|variable|point|param|parameter|signal|sensor|item|channel|entity|series|field|"
    r"analysis|analyte|metric|test)"
    r"[\W_]?(name|id|path|index)?|_?name|messstelle|тег|параметр|位号|测点"
)
IDENTIFIER = re.compile(r"(?i)(id|index|name|tag|no|code)$")
_PLACE = re.compile(
    r"(?i)(.*[\W_])?(unit|site|station|location|device|asset|line|train|well|facility|plant|point|basis|measurement"
    r"|source|stream|tank|reactor|depth|\w{3,}(?=[\W_]?id$))[\W_]?(name|id|no|code)?"
)
_OF_ONE_SERIES = re.compile(
    r"(?i)(.*[\W_])?(rep(licate)?|analyst|operator|crew|shift|batch|lot|comment|remark)s?([\W_].*)?"
)
_STATE = re.compile(r"(?i).*(grade|mode|state|status|alarm|phase|product)")
_MAX_SERIES = 5000


def may_be_key(name: str) -> bool:
    return bool(TAG_NAME.fullmatch(name) or _PLACE.fullmatch(name))


def further_keys(
    tags: Mapping[int, Tag],
    candidates: Mapping[int, pa.Array],
    keys: list[pa.Array],
    times: np.ndarray,
    readings: Mapping[int, np.ndarray],
) -> list[int]:
    """Those of `candidates` that are needed beside `keys`."""
    rows, found = pd.DataFrame({"time": times, "series": 0}), list[int]()
    for cells in keys:
        rows["series"] = split_series(rows["series"], cells)
    kept, is_repeat = ~np.isnat(times), rows.duplicated(keep=False).to_numpy()
    if is_repeat.any() and readings:  # a row that only repeats another is no second series
        copies = rows[is_repeat].assign(**{str(each): values[is_repeat] for each, values in readings.items()})
        kept[is_repeat] &= ~copies.duplicated()
    for each in sorted(candidates, key=lambda each: (not may_be_key(tags[each].name), not tags[each].is_text())):
        name, is_text, is_named = tags[each].name, tags[each].is_text(), may_be_key(tags[each].name)
        may_alternate = (is_text and not _STATE.fullmatch(name)) or (is_named and bool(IDENTIFIER.search(name)))
        is_amount = is_text and all(map(WITH_UNIT.fullmatch, tags[each].words))
        if is_amount or _OF_ONE_SERIES.fullmatch(name) or not (may_alternate or is_repeat.any()):
            continue
        before, after = rows[kept], rows.assign(series=split_series(rows["series"], candidates[each]))[kept]
        most = min(_MAX_SERIES, len(after) / 1.5 + 2 if is_text or is_named else len(after) / 2)
        if not before["series"].nunique() < after["series"].nunique() <= most:
            continue
        is_split = after.groupby(before["series"])["series"].transform("nunique") > 1
        before, after = before[is_split], after[is_split]
        repeats, left = before.duplicated().sum(), after.duplicated().sum()
        others = [values for position, values in readings.items() if position != each]
        if repeats - left > (0.1 if is_named else 0.3) * len(after):
            if not (is_text or is_named or left):
                _refuse_periods(name, candidates[each], before["time"])
            is_key = is_named or (is_text and repeats > 2 * left) or (not left and _jumps(before, after, others))
        else:
            is_key = may_alternate and _are_blended(name, before, after, others)
        if is_key:
            rows["series"] = split_series(rows["series"], candidates[each])
            found.append(each)
    return found


def split_series(series: pd.Series, cells: pa.Array) -> np.ndarray:
    words = as_text(cells).dictionary_encode()
    return pd.factorize(series.to_numpy() * len(words.dictionary) + words.indices.to_numpy())[0]


def _refuse_periods(name: str, cells: pa.Array, times: pd.Series) -> None:
    if len(cells.unique()) >= 12 and times.equals(times.dt.normalize()):
        raise DataError(
            f"The dates repeat, and '{name}' tells their rows apart. {HOW_TO_SAY} If it is a key, set `tag`."
        )


def _are_blended(name: str, before: pd.DataFrame, after: pd.DataFrame, readings: list[np.ndarray]) -> bool:
    """Rows of the finer series take turns in time. The less the key's name says, the clearer that must be."""
    order = before.sort_values(["series", "time"], kind="stable").index
    is_same = np.diff(before["series"][order]) == 0
    switches = (np.diff(after["series"][order]) != 0)[is_same]
    if switches.sum() < 3 or switches.mean() < 0.2:
        return False
    if TAG_NAME.fullmatch(name) and name.lower() != "name":
        return True
    is_regular = before["time"][order].diff()[1:][is_same].value_counts(normalize=True).iloc[0] > 0.8
    signs = [may_be_key(name), switches.mean() > 0.9, not is_regular]
    return all(signs) or ((any(signs[:2]) or (signs[2] and switches.mean() > 0.45)) and _jumps(before, after, readings))


def _jumps(before: pd.DataFrame, after: pd.DataFrame, readings: list[np.ndarray]) -> bool:
    """Whether a reading moves far more from one finer series to the next than within each."""
    order = before.sort_values(["series", "time"], kind="stable").index
    switches = (before["series"][order].diff() == 0) & (after["series"][order].diff() != 0)
    return any(
        values.diff().abs()[switches].median() > 5 * values.groupby(after["series"]).diff().abs().median()
        for values in (pd.Series(each[order], order) for each in readings)
    )
