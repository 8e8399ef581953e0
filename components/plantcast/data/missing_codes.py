"""Numbers that stand for a failed reading, such as -200 or -9999."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ..utils.names import listing

Codes = dict[str, tuple[float, ...]]

_NINES = [999.0, 999.9, 999.99, 9999.0, 9999.9, 9999.99, 99999.0, 99999.9, 999999.0, 9999999.0]
_UNMISTAKABLE = [-999.25, -32768.0, -32767.0, *(-nines for nines in _NINES)]
CUSTOMARY = [*_UNMISTAKABLE, *_NINES, -99.0, -99.9, -99.99, -200.0, 32767.0, 65535.0]
_SHARED_BY = 3  # tags, for any other negative number to be suspected
_MIN_LEVELS = 5  # a switch or a set point has few values, and each is far from the others


def find_codes(records: pd.DataFrame) -> Codes:
    """A code is a customary or widely shared number, far outside the rest of its tag's values."""
    values = records.to_numpy()
    if not values.size:
        return {}
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    shared = [low for low, count in Counter(lowest[lowest <= -9].tolist()).items() if count >= _SHARED_BY]
    suspects = np.array([*CUSTOMARY, *shared])
    # Rounded, as single precision holds -999.9 as -999.90002.
    suspected = np.isin(lowest.round(2), suspects.round(2)) | np.isin(highest.round(2), suspects.round(2))
    found: set[float] = set()
    for column in np.flatnonzero(suspected):
        levels = np.unique(values[:, column])
        is_suspect = np.isin(levels.round(2), suspects.round(2))
        found.update(_outside(levels[is_suspect].tolist(), levels[~is_suspect]))
    if not found:
        return {}
    # One system wrote all tags, so the others will show the same codes when they fail.
    codes = {
        tag: _outside(sorted(found), np.setdiff1d(column, list(found)))
        for tag, column in zip(records.columns, values.T, strict=True)
    }
    return {tag: each for tag, each in codes.items() if each}


def _outside(codes: Sequence[float], levels: np.ndarray) -> tuple[float, ...]:
    levels = levels[~np.isnan(levels)]
    if not len(levels):
        return tuple(codes)
    low, high = levels[0], levels[-1]
    # A shutdown or a spike may widen the range, so the distance is measured in usual ranges.
    width = np.ptp(np.quantile(levels, [0.02, 0.98], method="nearest"))
    return tuple(
        code
        for code in codes
        if (len(levels) >= _MIN_LEVELS or round(code, 2) in _UNMISTAKABLE)
        and (code < low - width or code > high + width or code < 0 <= low)
    )


def mask_codes(records: pd.DataFrame, codes: Mapping[str, Sequence[float]]) -> pd.DataFrame:
    if not codes or not (hits := _hits(records, codes)):
        return records
    values = records.to_numpy(float, copy=True)
    for tag, (_, rows) in hits.items():
        values[rows, records.columns.get_loc(tag)] = np.nan
    return pd.DataFrame(values, records.index, records.columns, copy=False)


def describe_codes(records: pd.DataFrame, codes: Codes) -> list[str]:
    tags = defaultdict(list)
    for tag, (seen, rows) in _hits(records, codes).items():
        tags[seen].append(f"{tag} ({len(rows):,})")
    return [
        f"Took {seen} as a likely missing-value code, not a measurement, in {listing(names)}. "
        "`missing` in the plant file overrules this."
        for seen, names in tags.items()
    ]


def _hits(records: pd.DataFrame, codes: Mapping[str, Sequence[float]]) -> dict[str, tuple[str, np.ndarray]]:
    """For each tag that holds a code: which ones, and in which rows."""
    hits = {}
    for tag in codes.keys() & set(records.columns):
        values = records[tag].to_numpy()
        if len(rows := np.flatnonzero(np.isin(values.astype(np.float32), np.array(codes[tag], np.float32)))):
            hits[tag] = listing(f"{code:.7g}" for code in np.unique(values[rows])), rows
    return {tag: hits[tag] for tag in codes if tag in hits}
