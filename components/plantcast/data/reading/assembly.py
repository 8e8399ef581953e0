"""From a raw table of any format to Records."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import DataError
from ...names import listing
from ..size_limits import check_size
from .columns import find_time, is_tag
from .numbers import Tag, as_text, decimal_mark, is_numeric
from .records import SIZE_CURE, RawTable, ReadOptions, Records
from .times import Stamps, parse_stamps, unreadable_time
from .zones import to_index

_SAMPLE_ROWS = 1000


def assemble(table: RawTable, options: ReadOptions, notes: list[str]) -> Records:
    time = find_time(table.names, options.time)
    tags = {position: Tag(name) for position, name in enumerate(table.names) if position != time}
    time_cells, blocks = _read_batches(table, time, tags, options)

    numeric = np.array([is_tag(tag.name) and not tag.is_text() for tag in tags.values()], bool)
    stamps = parse_stamps(time_cells, options.day_first)
    rows = np.flatnonzero(~np.isnat(stamps.clock))
    if len(rows) < len(time_cells):
        has_numbers = np.concatenate([~np.isnan(block[numeric]).all(axis=0) for block in blocks])
        _account_for_untimed(time_cells, rows, has_numbers, notes)
    times = to_index(Stamps(stamps.clock[rows], stamps.is_utc[rows]), options.timezone, notes)
    order = np.argsort(times.asi8, kind="stable")[times.isna().sum() :]  # NaT sorts first.

    names = [tag.name for tag, kept in zip(tags.values(), numeric, strict=True) if kept]
    values = pd.DataFrame(_gather(blocks, numeric, rows[order]).T, times[order], names, copy=False)
    text_tags = [tag for tag in tags.values() if is_tag(tag.name) and tag.is_text()]
    _refuse_long_format(values, text_tags)
    notes += filter(None, (_note(position, tag) for position, tag in tags.items()))
    return Records(values, tuple(tag.name for tag in text_tags), tuple(notes))


def _read_batches(
    table: RawTable, time: int, tags: dict[int, Tag], options: ReadOptions
) -> tuple[pa.Array, list[np.ndarray]]:
    """The time cells, and the numbers as blocks of (tags, rows)."""
    time_cells, blocks, rows, decimal = [], [], 0, table.decimal
    for columns in table.batches:
        rows += len(columns[time])
        check_size("The part read so far", rows, len(tags), SIZE_CURE)
        is_record = np.ones(len(columns[time]), bool)
        if texts := [columns[position] for position in tags if not is_numeric(columns[position])]:
            is_record = _has_digits(columns[time])
            if decimal is None:
                sample = pa.concat_arrays([as_text(cells[:_SAMPLE_ROWS]) for cells in texts])
                decimal = decimal_mark(sample, options.decimal)
        block = np.empty((len(tags), len(is_record)))
        for row, (position, tag) in enumerate(tags.items()):
            block[row] = tag.read(columns[position], decimal, is_record)
        block[np.isinf(block)] = np.nan
        time_cells.append(columns[time])
        blocks.append(block)
    if len(blocks) > 1:
        pa.default_memory_pool().release_unused()  # The peak comes next, when the blocks are joined.
    return pa.concat_arrays(time_cells or [pa.array([], pa.string())]), blocks


def _has_digits(cells: pa.Array) -> np.ndarray:
    found = cells.is_valid() if pa.types.is_temporal(cells.type) else pc.match_substring_regex(as_text(cells), r"\d")
    return found.to_numpy(zero_copy_only=False)


def _account_for_untimed(cells: pa.Array, timed: np.ndarray, has_numbers: np.ndarray, notes: list[str]) -> None:
    """Units, totals and comments are set aside; a record whose time is garbled is an error."""
    rows = np.delete(np.arange(len(cells)), timed)
    labels = as_text(cells.take(rows))
    is_blank = pc.equal(labels, "").to_numpy(zero_copy_only=False)
    garbled = has_numbers[rows]
    if len(timed):
        is_inside = (timed[0] < rows) & (rows < timed[-1])
        garbled &= ~is_blank & (is_inside | _has_digits(labels))
    if garbled.any():
        raise unreadable_time(f"'{labels[garbled.argmax()]}' (row {rows[garbled.argmax()] + 1:,} of the data)")
    if (mentioned := has_numbers[rows] | ~is_blank).any():
        examples = listing((f"'{label[:40]}'" for label in labels.filter(mentioned).unique().to_pylist()), 3)
        notes.append(f"Set aside {mentioned.sum():,} row(s) with no time; the time column has {examples}.")


def _gather(blocks: list[np.ndarray], tags: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The chosen tags and rows as one array. Blocks are freed on the way, to hold down the peak."""
    end = sum(block.shape[1] for block in blocks)
    place = np.full(end, -1)
    place[rows] = np.arange(len(rows))
    values = np.empty((tags.sum(), len(rows)))
    while blocks:
        block = blocks.pop()[tags]
        places = place[end - block.shape[1] : end]
        end -= len(places)
        if len(places) and places[0] >= 0 and (np.diff(places) == 1).all():
            values[:, places[0] : places[-1] + 1] = block
        else:
            values[:, places[places >= 0]] = block[:, places >= 0]
    return values


def _refuse_long_format(values: pd.DataFrame, text_tags: list[Tag]) -> None:
    """Many differing rows for one time, beside a text column that varies, mean that the text is a key."""
    keys = [f"'{tag.name}' ({tag.examples()})" for tag in text_tags if len(tag.words) > 1]
    if keys and len(values) > 1.5 * (times := values.index.nunique()):
        distinct_rows = pd.util.hash_pandas_object(values).nunique()
        if distinct_rows > 1.5 * times:
            raise DataError(
                f"{len(values):,} rows share {times:,} times, so tag names or times of day seem to be in "
                f"{listing(keys, 3)}. Export one column a tag, with date and time together in one column."
            )


def _note(position: int, tag: Tag) -> str | None:
    if not is_tag(tag.name):
        return f"Set aside column {position + 1}, which has no name." if tag.numbers or tag.is_text() else None
    if tag.is_text():
        return f"Set aside '{tag.name}', which holds text such as {tag.examples()}."
    if tag.unreadable:
        return f"'{tag.name}' has {tag.unreadable:,} unreadable cell(s), taken as missing: {tag.examples()}."
    return None
