"""The time of each row of one table, and an account of the rows that have none."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...config import Reading
from ...utils.names import listing
from .block_columns import BlockColumns, has_digits
from .columns import is_time_name
from .numbers import as_text
from .records import NoRecordsError
from .time_parts import by_format, date_and_clock, since
from .times import OpenDateOrderError, Stamps, order_shown_by, parse_stamps, unreadable_time

_ROWS_THAT_SHOW_ORDER = 100_000


def row_times(columns: BlockColumns, names: list[str], options: Reading, notes: list[str]) -> tuple[pa.Array, Stamps]:
    """The cells as they are written, and as times. `names` are those of the time columns."""
    cells, *others = map(columns.cells, columns.block.times)
    if options.start:
        start = parse_stamps(pa.array([options.start]), options.day_first)
        if np.isnat(start.clock[0]):
            raise unreadable_time(f"the `start` '{options.start}'")
        first = pd.Timestamp(start.clock[0], tz="UTC" if start.is_utc[0] else None)
        return cells, parse_stamps(since(first, cells), None)
    if columns.block.time_format and not pa.types.is_temporal(cells.type):
        times = by_format([cells, *others], columns.block.time_format)
        if times.null_count < len(times) or not options.is_lenient:
            return pc.binary_join_element_wise(*map(as_text, (cells, *others)), " "), parse_stamps(times, None)
    elif others:
        notes.append(f"Joined the time from {listing(map(repr, names))}.")
        parts, count = [cells, *others], columns.block.date_parts
        cells = date_and_clock(parts[:count], parts[count:], names[-1])
    try:
        stamps = parse_stamps(cells, options.day_first)
    except OpenDateOrderError:
        for position, name in columns.block.tags.items():
            numbers = columns.values(position)[:_ROWS_THAT_SHOW_ORDER] if is_time_name(name) else None
            if numbers is not None and (order := order_shown_by(numbers, cells)) is not None:
                notes.append(f"'{name}' shows that the {'day' if order else 'month'} comes first.")
                return cells, parse_stamps(cells, order)
        raise
    if stamps.counted:
        notes.append(f"The times were read as {stamps.counted}.")
    return cells, stamps


def account_for_untimed(cells: pa.Array, timed: np.ndarray, has_numbers: np.ndarray, notes: list[str]) -> None:
    """Units, totals and comments are set aside; a record whose time is garbled is an error."""
    rows = np.delete(np.arange(len(cells)), timed)
    labels = as_text(cells.take(rows))
    is_blank = pc.equal(labels, "").to_numpy(zero_copy_only=False)
    garbled = has_numbers[rows]
    if len(timed):
        is_inside = (timed[0] < rows) & (rows < timed[-1])
        garbled &= ~is_blank & (is_inside | has_digits(labels))
    else:
        garbled |= has_digits(labels)
    if garbled.any():
        error = unreadable_time(f"'{labels[garbled.argmax()]}' (row {rows[garbled.argmax()] + 1:,} of the data)")
        # Few times and few numbers make a sheet of notes.
        raise NoRecordsError(str(error)) if 2 * has_numbers.sum() < len(cells) > 2 * len(timed) else error
    if (mentioned := has_numbers[rows] | ~is_blank).any():
        examples = listing((f"'{label[:40]}'" for label in labels.filter(mentioned).unique().to_pylist()), 3)
        notes.append(f"Set aside {mentioned.sum():,} row(s) with no time; the time column has {examples}.")
