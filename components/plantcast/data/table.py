"""An area's records on its time grid, ready for validation."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..config import Area, AreaTags, TagRules
from ..errors import ConfigError, DataError
from ..utils.names import listing, match_names, suggest
from .grid import Grid
from .interpolation import Interpolation, find_interpolation, keep_samples
from .missing_codes import describe_codes, find_codes, mask_codes
from .reading import Records, parse_time
from .schema import TableSchema
from .sources import read_source


@dataclass(frozen=True)
class AreaTable:
    schema: TableSchema
    values: pd.DataFrame  # plant units, a row a grid time, the schema's columns
    absent: dict[str, str]  # tags that the plant file names and the data lacks, each with a hint
    repeated_times: pd.DatetimeIndex  # the times of rows that repeat an earlier time
    conflicting_times: pd.DatetimeIndex  # those of them that bring other values
    notes: tuple[str, ...]

    def digest(self) -> str:
        """Changes with any time, tag name or value, and not with the file's path or dialect."""
        digest = hashlib.sha256(repr(self.schema.columns).encode())
        digest.update(self.values.index.asi8.tobytes())
        for _, column in self.values.items():
            values = column.to_numpy()
            digest.update(np.where(np.isnan(values), np.inf, values).tobytes())
        return digest.hexdigest()


def read_area(area: Area, until: str | None = None, records: Records | None = None) -> AreaTable:
    """The area's source or `records`, without `until` and all after it."""
    cutoff = parse_time(until, area.reading) if until else None
    return build_table(area, records or read_source(area), cutoff)


def build_table(area: Area, records: Records, until: pd.Timestamp | None = None) -> AreaTable:
    values = records.values
    if until is not None and len(values):
        first = values.index[0]
        until = Grid(area.step, first).align(until, "`until=`")
        values = values.iloc[: values.index.searchsorted(until)]
        if not len(values):
            raise DataError(f"No records are left before {until}; the first is at {first}.")

    named = area.outputs + area.planned
    described = (*area.tags, *(tag for loop in area.loops.values() for tag in loop.tags))
    found = match_names(named + area.ignore + described, (*values.columns, *records.text_tags))
    for tag in area.ignore + described:
        if tag not in found and tag not in named:
            raise ConfigError(f"The data has no tag '{tag}'. {suggest(tag, values.columns)}")
    if len({found.get(tag, tag) for tag in named + area.ignore}) < len(named + area.ignore):
        raise ConfigError("Two names in the plant file differ only in letter case and mean the same tag.")

    # The plant file's spelling wins, so that forecasts and rules use the names its author knows.
    spelling = {found[tag]: tag for tag in (*described, *named) if tag in found}
    rules = {spelling.get(found.get(tag, tag), tag): rule for tag, rule in area.tags.items()}
    taken = {found.get(tag) for tag in named + area.ignore}
    others = [name for name in values.columns if name not in taken]
    empty = {name for name in others if np.isnan(values[name].to_numpy()).all()}
    text = [name for name in records.text_tags if name not in taken]
    notes = list(records.notes)
    if text:
        notes.append(f"Set aside {len(text)} tags that hold text: {listing(text)}.")
    if empty:
        notes.append(f"Set aside {len(empty)} tags that have no values: {listing(sorted(empty))}.")

    observed = tuple(spelling.get(name, name) for name in others if name not in empty)
    for name, loop in area.loops.items():
        if loop.mode and loop.mode not in named + observed:
            raise ConfigError(
                f"{loop.mode} never reads a mode of loop {name}. List the words that it holds under `manual` and "
                f"`automatic`; they are now {listing(loop.manual + loop.automatic)}."
            )
    absent = {
        tag: "Its column holds text." if tag in found else suggest(tag, values.columns)
        for tag in named
        if found.get(tag) not in values.columns
    }
    values = values.rename(columns=spelling).reindex(columns=[*named, *observed])
    keys = area.model_dump(include=set(AreaTags.model_fields))
    keys.update(tags=rules, observed=observed)
    repeated, conflicting = _repeated_times(values)
    if not len(values):
        return AreaTable(
            TableSchema(**keys, grid_point="2000-01-01"), values, absent, repeated, conflicting, tuple(notes)
        )
    schema = TableSchema(**keys, **_storage_patterns(area, rules, values, notes))
    table = place_on_grid(values, schema)
    if until is not None and schema.grid.jitter:  # a record stamped a moment early is still that time's
        table = table[table.index < until]
    return AreaTable(schema, table, absent, repeated, conflicting, tuple(notes))


def _storage_patterns(
    area: Area, rules: dict[str, TagRules], records: pd.DataFrame, notes: list[str]
) -> dict[str, Any]:
    """How the historian stores records. The schema keeps this: one forecast's few records could not show it."""
    grid = Grid.through(area.step, records.index)
    grid.check_span(records.index, records.index[-1], records.shape[1])
    grid = grid.with_jitter_of(records)
    if grid.jitter:
        notes.append(f"Stamps jitter, so one within {grid.jitter.total_seconds():g} s of a step counts as on it.")

    declared = {tag: rule.missing for tag, rule in rules.items() if rule.missing is not None}
    codes = find_codes(records) if area.missing is None else dict.fromkeys(records.columns, area.missing)
    if area.missing is None:
        notes += describe_codes(records, {tag: each for tag, each in codes.items() if tag not in declared})
    codes = {tag: each for tag, each in (codes | declared).items() if each and tag in records.columns}

    records = mask_codes(records, codes).set_axis(grid.align(records.index, "the records"))
    said = {tag: rule.interpolated for tag, rule in rules.items()}
    interpolated: dict[str, Interpolation] = {}
    for tag in records.columns:
        # Targets come first. If one was drawn, so was every lab tag in the export, and each gives its sample away.
        suspected = said.get(tag) or tag in area.outputs or (interpolated and tag not in area.planned)
        if suspected and (found := find_interpolation(records[tag], grid, said.get(tag))):
            interpolated[tag] = found
    if interpolated:
        notes.append(
            f"These tags were interpolated between samples, which gives the next sample away: {listing(interpolated)}. "
            "Only the samples are used, each from the record after it on. `interpolated` under `tags` overrules this."
        )
    point, jitter = grid.point.isoformat(), grid.jitter.total_seconds()
    return {"grid_point": point, "jitter_seconds": jitter, "codes": codes, "interpolated": interpolated}


def place_on_grid(records: pd.DataFrame, schema: TableSchema, end: pd.Timestamp | None = None) -> pd.DataFrame:
    """Records with the schema's columns, on its grid up to `end`, without what only looks like a measurement."""
    if schema.grid.jitter:
        records = records.set_axis(schema.grid.align(records.index, "the records"))
    if schema.codes or schema.interpolated:
        # Columns are in the schema's order, but may be spelt as in the data.
        records = mask_codes(records.set_axis(schema.columns, axis=1), schema.codes)
        schema.grid.check_span(records.index, records.index[-1], records.shape[1])
        for tag, interpolation in schema.interpolated.items():
            records[tag] = keep_samples(records[tag], interpolation, schema.grid)
    table = schema.grid.place(records, end)
    limited = np.flatnonzero(np.isfinite(schema.limits).any(axis=1))
    if table is records or not len(limited):
        return table
    # One invalid record must not spoil its step's mean. A step with no valid one keeps it, to be counted.
    values, (low, high) = records.to_numpy()[:, limited], schema.limits[limited].T
    invalid = (values < low) | (values > high)
    if invalid.any():
        table.update(schema.grid.place(records.iloc[:, limited].mask(invalid), end))
    return table


def _repeated_times(records: pd.DataFrame) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
    times = records.index
    shared = records[times.duplicated(keep=False)].groupby(level=0)
    spread = shared.max() - shared.min()
    return times[times.duplicated()], spread.index[(spread > 0).any(axis=1)]
