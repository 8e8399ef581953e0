"""An area's records on its time grid, ready for validation."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..config import Area, AreaTags, TagRules
from ..errors import ConfigError, DataError
from ..utils.names import listing, match_names, suggest
from .expressions import evaluate, text_tags_in
from .grid import Grid
from .interpolation import Interpolation, find_interpolation, keep_samples, may_be_drawn
from .lab_results import SPARSE, is_held, usual_steps, with_corrections, without_repeats
from .leaks import find_waits
from .missing_codes import describe_codes, find_codes, mask_codes
from .reading import Records, parse_time
from .resampling import longest_hold, resampled
from .schema import TableSchema, table_keys
from .sources import read_source
from .stray_times import without_strays
from .text_tags import find_words, indicator_names, with_indicators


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

    notes = list(records.notes)
    if len(values):
        Grid.through(area.step, values.index).check_span(values.index, values.index[-1], values.shape[1])
        values, stray = without_strays(values, Grid(area.step, values.index[0]), area.horizon)
        notes += stray
    area, values, words, unused = _with_text_and_derived_tags(area, records, values, notes)
    named = area.outputs + area.planned
    text_tags = [*(name for name in records.text_tags if not match_names([name], words)), *unused]
    described = (*area.tags, *(tag for loop in area.loops.values() for tag in loop.tags))
    found = match_names(named + area.ignore + described, (*values.columns, *text_tags))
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
    empty = {name for name in others if name not in area.derived and np.isnan(values[name].to_numpy()).all()}
    text = [name for name in dict.fromkeys(text_tags) if name not in taken]
    if text:
        notes.append(f"Set aside {len(text)} tags that hold text: {listing(text)}.")
    if empty:
        notes.append(f"Set aside {len(empty)} tags that have no values: {listing(sorted(empty))}.")

    if unwatched := [tag for tag, rule in rules.items() if rule.spec != (None, None) and tag not in area.targets]:
        notes.append(f"Only a target has a chance of being off spec, so the spec of {listing(unwatched)} is not used.")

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
    keys.update(tags=rules, observed=observed, words=words, table_keys=table_keys(area))
    repeated, conflicting = _repeated_times(values)
    if not len(values):
        return AreaTable(
            TableSchema(**keys, grid_point="2000-01-01"), values, absent, repeated, conflicting, tuple(notes)
        )
    schema = TableSchema(**keys, **_storage_patterns(area, rules, values, notes))
    table = place_on_grid(values, schema)
    if until is not None and schema.grid.jitter:  # a record stamped a moment early is still that time's
        table = table[table.index < until]
    waits, leaks = find_waits(table, schema)
    return AreaTable(schema.updated(waits=waits), table, absent, repeated, conflicting, (*notes, *leaks))


def _with_text_and_derived_tags(
    area: Area, records: Records, values: pd.DataFrame, notes: list[str]
) -> tuple[Area, pd.DataFrame, dict[str, tuple[str, ...]], list[str]]:
    """Indicators take the place of text tags, and derived tags get empty columns. Also the words, and unused text."""
    compared = [tag for formula in (area.running or "", *area.derived.values()) for tag in text_tags_in(formula)]
    found = find_words(records, values, match_names((*area.planned, *compared), values.columns).values())
    spelling = {name: tag for tag, name in match_names(area.planned, found).items()}
    dropped = match_names((*area.ignore, *area.outputs), found).values()
    words = {spelling.get(name, name): each for name, each in found.items() if each and name not in dropped}
    unused = [name for name in found if spelling.get(name, name) not in words]
    values = with_indicators(values.drop(columns=unused), words) if found else values
    notes += [f"{tag} holds text, and is read as one of {listing(each)}." for tag, each in words.items()]
    for tag in match_names(area.derived, (*values.columns, *found)):
        raise ConfigError(f"The data already has a tag '{tag}'. Give the derived one another name.")
    # No optimiser can choose among words, so a text control is planned as a known tag is.
    known = [name for tag in area.planned if tag in words for name in indicator_names(tag, words[tag])]
    roles = {"controls": tuple(tag for tag in area.controls if tag not in words)}
    roles["known"] = (*(tag for tag in area.known if tag not in words), *known)
    rules = {tag: rule for tag, rule in area.tags.items() if tag not in words}
    rules |= {name: area.tags[tag] for tag in area.tags.keys() & words for name in indicator_names(tag, words[tag])}
    values = values.assign(**dict.fromkeys(area.derived, np.nan)) if area.derived else values
    return area.model_copy(update=roles | {"tags": rules}), values, words, unused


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
    planned = records[list(area.planned)]
    interpolated: dict[str, Interpolation] = {}
    for tag in records.columns:
        suspected = said.get(tag) or tag in area.outputs or (tag not in area.planned and may_be_drawn(records[tag]))
        if suspected and (found := find_interpolation(records[tag], grid, said.get(tag), planned)):
            interpolated[tag] = found
    if interpolated:
        notes.append(
            f"These tags were interpolated between samples, which gives the next sample away: {listing(interpolated)}. "
            "Only the samples are used, each from the record after it on. `interpolated` under `tags` overrules this."
        )
    is_off_grid = not records.index.isin(grid.span(records.index[0], records.index[-1])).all()
    holds = {tag: longest_hold(records[tag], grid) for tag in records.columns if is_off_grid}
    holds = {tag: hold for tag, hold in holds.items() if hold and tag not in interpolated}
    if holds:
        notes.append(f"These tags are stored on change, so each step has their mean over time: {listing(holds)}.")
    point, jitter = grid.point.isoformat(), grid.jitter.total_seconds()
    sampled = [tag for tag in area.outputs if usual_steps(records[tag], grid) >= SPARSE]
    if repeated := [
        tag
        for tag in area.outputs
        if not area.horizon and tag not in (*interpolated, *sampled) and is_held(records[tag])
    ]:
        notes.append(f"Each result is repeated until the next, so only the changes are samples: {listing(repeated)}.")
    storage = {"interpolated": interpolated, "holds": holds, "sampled": sampled, "repeated": repeated}
    return {"grid_point": point, "jitter_seconds": jitter, "codes": codes, **storage}


def place_on_grid(records: pd.DataFrame, schema: TableSchema, end: pd.Timestamp | None = None) -> pd.DataFrame:
    """Records with the schema's columns, on its grid up to `end`, without what only looks like a measurement."""
    if schema.grid.jitter:
        records = records.set_axis(schema.grid.align(records.index, "the records"))
    corrected = schema.sampled if schema.sampled and records.index.has_duplicates else ()
    if schema.codes or schema.interpolated or schema.repeated or corrected:
        # Columns are in the schema's order, but may be spelt as in the data.
        records = mask_codes(records.set_axis(schema.columns, axis=1), schema.codes)
        schema.grid.check_span(records.index, records.index[-1], records.shape[1])
        for tag, interpolation in schema.interpolated.items():
            records[tag] = keep_samples(records[tag], interpolation, schema.grid)
        records = records.assign(**{tag: with_corrections(records[tag]) for tag in corrected})
        records = records.assign(**{tag: without_repeats(records[tag]) for tag in schema.repeated})
    table = _with_aggregations(_placed_within_limits(records, schema, end), records, schema)
    if schema.offsets:
        table = table.set_axis(schema.columns, axis=1)
        table = table.assign(**{tag: table[tag].shift(steps) for tag, steps in schema.offsets.items()})
    return (
        _with_formulas(table.set_axis(schema.columns, axis=1), schema)
        if schema.derived or schema.logged.any()
        else table
    )


def _with_aggregations(table: pd.DataFrame, records: pd.DataFrame, schema: TableSchema) -> pd.DataFrame:
    """For the tags that are not a plain mean of their records."""
    rules = {tag: schema.rules(tag).aggregation for tag in (*schema.holds, *schema.tags) if tag in schema.columns}
    if not (special := [tag for tag, aggregation in rules.items() if aggregation != "mean" or tag in schema.holds]):
        return table
    values = table.to_numpy(copy=True)
    for tag in special:
        readings = records.iloc[:, column := schema.columns.index(tag)]
        if rules[tag] not in ("sum", "counter"):  # whose limits are those of the total
            readings = readings.where(readings.between(*schema.plant_limits[column]))
        values[:, column] = resampled(readings, table.index, schema.grid, rules[tag], schema.holds.get(tag, 0))
    return pd.DataFrame(values, table.index, table.columns, copy=False)


def _with_formulas(table: pd.DataFrame, schema: TableSchema) -> pd.DataFrame:
    """Derived tags in their order, and then logarithms. A value that has none gets a missing-value code."""
    low, high = schema.plant_limits.T
    for tag, formula in schema.derived.items():
        parts = table.where((table >= low) & (table <= high))
        # A set point that is stored on change holds between its records.
        table[tag] = evaluate(formula, parts.fillna(parts[list(schema.planned)].ffill()), f"`derived.{tag}`")
    for tag in table.columns[schema.logged]:
        table[tag] = np.log(table[tag].where(table[tag] > 0)).mask(table[tag] <= 0, -9999.0)
    return pd.DataFrame(table.to_numpy(), table.index, table.columns, copy=False)


def _placed_within_limits(records: pd.DataFrame, schema: TableSchema, end: pd.Timestamp | None) -> pd.DataFrame:
    table = schema.grid.place(records, end)
    limited = np.flatnonzero(np.isfinite(schema.plant_limits).any(axis=1))
    if table is records or not len(limited):
        return table
    # One invalid record must not spoil its step's mean. A step with no valid one keeps it, to be counted.
    values, (low, high) = records.to_numpy()[:, limited], schema.plant_limits[limited].T
    invalid = (values < low) | (values > high)
    if invalid.any():
        table.update(schema.grid.place(records.iloc[:, limited].mask(invalid), end))
    return table


def _repeated_times(records: pd.DataFrame) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
    times = records.index
    shared = records[times.duplicated(keep=False)].groupby(level=0)
    spread = shared.max() - shared.min()
    return times[times.duplicated()], spread.index[(spread > 0).any(axis=1)]
