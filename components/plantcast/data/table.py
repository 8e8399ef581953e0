"""An area's records on its time grid, ready for validation."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..config import Area, AreaTags
from ..errors import ConfigError, DataError
from ..names import listing, match_names, suggest
from .grid import Grid
from .layout import Layout, read_options
from .reading import Records, parse_time
from .sources import read_source


@dataclass(frozen=True)
class AreaTable:
    layout: Layout
    values: pd.DataFrame  # plant units, a row a grid time, the layout's columns
    absent: dict[str, str]  # tags that the plant file names and the data lacks, each with a hint
    repeated_times: pd.DatetimeIndex  # the times of rows that repeat an earlier time
    conflicting_times: pd.DatetimeIndex  # those of them that bring other values
    notes: tuple[str, ...]

    def digest(self) -> str:
        """Changes with any time, tag name or value, and not with the file's path or dialect."""
        digest = hashlib.sha256(repr(self.layout.columns).encode())
        digest.update(self.values.index.asi8.tobytes())
        for _, column in self.values.items():
            values = column.to_numpy()
            digest.update(np.where(np.isnan(values), np.inf, values).tobytes())
        return digest.hexdigest()


def read_area(area: Area, until: str | None = None) -> AreaTable:
    """The area's source, without `until` and all after it."""
    cutoff = parse_time(until, read_options(area)) if until else None
    return build_table(area, read_source(area), cutoff)


def build_table(area: Area, records: Records, until: pd.Timestamp | None = None) -> AreaTable:
    values = records.values
    if until is not None and len(values):
        first = values.index[0]
        values = values.iloc[: values.index.searchsorted(Grid(area.step, first).align(until, "--until"))]
        if not len(values):
            raise DataError(f"No records are left before {until}; the first is at {first}.")

    named = area.outputs + area.planned
    found = match_names(named + area.ignore + tuple(area.tags), (*values.columns, *records.text_tags))
    for tag in area.ignore + tuple(area.tags):
        if tag not in found and tag not in named:
            raise ConfigError(f"The data has no tag '{tag}'. {suggest(tag, values.columns)}")
    if len({found.get(tag, tag) for tag in named + area.ignore}) < len(named + area.ignore):
        raise ConfigError("Two names in the plant file differ only in letter case and mean the same tag.")

    # The plant file's spelling wins, so that forecasts and rules use the names its author knows.
    spelling = {found[tag]: tag for tag in (*area.tags, *named) if tag in found}
    rules = {spelling.get(found.get(tag, tag), tag): rule for tag, rule in area.tags.items()}
    taken = {found.get(tag) for tag in named + area.ignore}
    others = [name for name in values.columns if name not in taken]
    empty = {name for name in others if values[name].isna().all()}
    text = [name for name in records.text_tags if name not in taken]
    notes = list(records.notes)
    if text:
        notes.append(f"Set aside {len(text)} tags that hold text: {listing(text)}.")
    if empty:
        notes.append(f"Set aside {len(empty)} tags that have no values: {listing(sorted(empty))}.")

    layout = Layout(
        **area.model_dump(include=AreaTags.model_fields.keys() - {"tags"}),
        tags=rules,
        observed=tuple(spelling.get(name, name) for name in others if name not in empty),
        grid_point=Grid.through(area.step, values.index).point.isoformat() if len(values) else "2000-01-01",
    )
    absent = {
        tag: "Its column holds text." if tag in found else suggest(tag, values.columns)
        for tag in named
        if found.get(tag) not in values.columns
    }
    values = values.rename(columns=spelling).reindex(columns=list(layout.columns))
    repeated, conflicting = _repeated_times(values)
    if len(values):
        values = place_on_grid(values, layout)
    return AreaTable(layout, values, absent, repeated, conflicting, tuple(notes))


def place_on_grid(records: pd.DataFrame, layout: Layout, end: pd.Timestamp | None = None) -> pd.DataFrame:
    """Records with the layout's columns, on its grid up to `end`."""
    table = layout.grid.place(records, end)
    limited = np.flatnonzero(np.isfinite(layout.limits).any(axis=1))
    if table is records or not len(limited):
        return table
    # One invalid record must not spoil its step's mean. A step with no valid one keeps it, to be counted.
    values, (low, high) = records.iloc[:, limited], layout.limits[limited].T
    invalid = (values.to_numpy() < low) | (values.to_numpy() > high)
    if invalid.any():
        table.update(layout.grid.place(values.mask(invalid), end))
    return table


def _repeated_times(records: pd.DataFrame) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
    times = records.index
    shared = records[times.duplicated(keep=False)].groupby(level=0)
    spread = shared.max() - shared.min()
    return times[times.duplicated()], spread.index[(spread > 0).any(axis=1)]
