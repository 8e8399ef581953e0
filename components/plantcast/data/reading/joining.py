"""Several sets of records as one: monthly files, sheets, tables side by side, sources."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from ...errors import DataError
from ...utils.names import match_names
from ..size_limits import check_size
from .numbers import is_word
from .records import SIZE_FIX, Records


def join_records(parts: Sequence[Records], labels: Sequence[str] = ()) -> Records:
    """Each value stays at its own time. `labels` say in notes and messages which part is meant."""
    if len(parts) == 1:
        return parts[0]
    prefixes = [f"{label}: " for label in labels] or [""] * len(parts)
    filled = [(prefix, part) for prefix, part in zip(prefixes, parts, strict=True) if len(part.values)]
    local = [prefix for prefix, part in filled if part.values.index.tz is None and not part.unix]
    if 0 < len(local) < len(filled):
        raise DataError(f"{local[0]}The times have no zone, but others joined to them do. Set `timezone`.")
    zone = next((part.values.index.tz for _, part in filled if part.values.index.tz), None)
    frames: list[pd.DataFrame] = []
    for part in parts:
        times = part.values.index
        times = times.tz_localize("UTC") if zone and times.tz is None else times
        spelling = match_names(part.values.columns, {name for frame in frames for name in frame.columns})
        spelling = {name: known for name, known in spelling.items() if known not in part.values.columns}
        frames.append(part.values.rename(columns=spelling).set_axis(times.tz_convert(zone) if times.tz else times))
    values = join_values(frames)
    text_tags = dict.fromkeys(name for part in parts for name in part.text_tags if name not in values.columns)
    notes = dict.fromkeys(prefix + note for prefix, part in zip(prefixes, parts, strict=True) for note in part.notes)
    units = {tag: unit for part in parts for tag, unit in part.units.items()}
    words = {code: word for part in reversed(parts) for code, word in part.words.items()}
    return replace(parts[0], values=values, text_tags=tuple(text_tags), notes=tuple(notes), words=words, units=units)


def join_values(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Sorted frames share a row where they share a time. A row that contradicts an earlier frame stays apart."""
    names = pd.Index(dict.fromkeys(name for frame in frames for name in frame.columns).keys(), dtype="str")
    stamps = [frame.index.asi8 for frame in frames]
    # A time that a frame holds twice needs two rows.
    repeats = [np.arange(len(each)) - each.searchsorted(each) for each in stamps]
    distinct, first, place = np.unique(np.concatenate(stamps), return_index=True, return_inverse=True)
    counts = np.ones(len(distinct), int)
    np.maximum.at(counts, place, np.concatenate(repeats) + 1)
    check_size("The joined table", counts.sum(), len(names), SIZE_FIX)
    starts, values = counts.cumsum() - counts, np.full((len(names), counts.sum()), np.nan)
    apart = []
    for frame, own, repeat in zip(frames, stamps, repeats, strict=True):
        cells = np.ix_(names.get_indexer(frame.columns), starts[distinct.searchsorted(own)] + repeat)
        known, new = values[cells], frame.to_numpy(float).T
        values[cells] = np.where(np.isnan(known), new, known)
        if (differs := (abs(known - new) > 0).any(axis=0)).any():
            apart.append(frame[differs])
    times = frames[0].index.append([frame.index for frame in frames[1:]])[first].repeat(counts)
    joined = pd.DataFrame(values.T, times, names, copy=False)
    return pd.concat([joined, *apart]).sort_index(kind="stable") if apart else joined


def refuse_overlaps(parts: Sequence[Records], labels: Sequence[str], fix: str, ignore: Collection[str] = ()) -> None:
    """One part may continue a tag where another ends. Two versions of the same period would be averaged."""
    for (one, first), (other, second) in combinations(zip(labels, parts, strict=True), 2):
        for tag, twin in match_names(first.values.columns, second.values.columns).items():
            left, right = first.values[tag].dropna(), second.values[twin].dropna()
            if not (len(left) and len(right)) or is_word(left.iloc[0]) or match_names([tag], ignore):
                continue
            left, right = left.set_axis(left.index.asi8), right.set_axis(right.index.asi8)
            start, end = max(left.index[0], right.index[0]), min(left.index[-1], right.index[-1])
            if start < end and not left.loc[start:end].equals(right.loc[start:end]):
                raise DataError(f"{one} and {other} give '{tag}' different values over the same period. {fix}")
