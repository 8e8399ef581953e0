"""From a raw table of any format to Records."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...config import Reading
from ...errors import DataError
from ...utils.names import listing
from ..size_limits import check_size
from .columns import Block, find_blocks, is_time_name
from .joining import join_records, join_values
from .long_format import MAX_COLUMNS, Keys, find_keys, rows_of_each_tag
from .numbers import Tag, as_text, decimal_mark, is_numeric, is_word, word_code
from .quality import is_marked_bad, quality_columns
from .records import SIZE_FIX, RawTable, Records
from .times import MIDNIGHT, OpenDateOrderError, Stamps, order_shown_by, parse_stamps, unreadable_time
from .zones import to_index

_SAMPLE_ROWS = 1000


def assemble(table: RawTable, options: Reading, notes: list[str]) -> Records:
    batches = iter(table.batches)
    first = next(batches, [pa.array([], pa.string())] * len(table.names))
    blocks = find_blocks(table.names, table.above, first, options.time)
    readers = [_BlockReader(block, table, options) for block in blocks]
    rows = 0
    for columns in chain([first], batches):
        rows += len(columns[0])
        check_size("The part read so far", rows, len(columns) - 1, SIZE_FIX)
        for reader in readers:
            reader.read(columns)
    if rows > len(first[0]):
        pa.default_memory_pool().release_unused()  # The peak comes next, when the batches are joined.
    if len(blocks) > 1:
        starts = listing(f"{block.date + 1} ('{table.names[block.date]}')" for block in blocks)
        notes.append(f"Read {len(blocks)} tables side by side, with their times in columns {starts}.")
    records = join_records([reader.records() for reader in readers])
    return replace(records, notes=(*notes, *records.notes))


class _BlockReader:
    """Takes one table's columns batch by batch, and keeps as little of their text as it can."""

    def __init__(self, block: Block, table: RawTable, options: Reading) -> None:
        self.block, self.names, self.options, self.decimal = block, table.names, options, table.decimal
        self.tags = {position: Tag(name, options.words) for position, name in block.tags.items()}
        self.numbers: list[np.ndarray] = []  # a (tags, rows) array for each batch
        self.cells: dict[int, list[pa.Array]] = defaultdict(list)
        self.notes: list[str] = []
        self.qualities = quality_columns(block.tags)
        self.may_be_long = len(self.tags) <= MAX_COLUMNS or bool(options.tag)

    def read(self, columns: list[pa.Array]) -> None:
        dates = columns[self.block.date]
        is_record = np.ones(len(dates), bool)
        if texts := [columns[position] for position in self.tags if not is_numeric(columns[position])]:
            is_record = _has_digits(dates)
            if self.decimal is None:
                sample = pa.concat_arrays([as_text(cells[:_SAMPLE_ROWS]) for cells in texts])
                self.decimal = decimal_mark(sample, self.options.decimal)
        numbers = np.empty((len(self.tags), len(dates)))
        for row, (position, tag) in enumerate(self.tags.items()):
            numbers[row] = tag.read(columns[position], self.decimal, is_record)
            if position in self.qualities and (bad := is_marked_bad(columns[self.qualities[position]])).any():
                numbers[row, bad] = np.nan
                self.notes.append(f"Values of '{tag.name}' whose quality is bad were taken as missing.")
        numbers[np.isinf(numbers)] = np.nan
        self.numbers.append(numbers)
        for kept in (self.block.date, self.block.clock, *(self.tags if self.may_be_long else ())):
            if kept is not None:
                self.cells[kept].append(columns[kept])

    def records(self) -> Records:
        time_cells = self._time_cells()
        stamps = self._stamps(time_cells)
        numeric = np.array([bool(tag.name) and not tag.is_text() for tag in self.tags.values()], bool)
        keys = find_keys(self.tags, self._column, stamps.clock, self.options) if self.may_be_long else None
        measured = np.array(list(self.tags), int) == keys.value if keys else numeric
        rows, worded = np.flatnonzero(~np.isnat(stamps.clock)), self._kept_text(is_long=bool(keys))
        if len(rows) < len(time_cells):
            has_numbers = np.concatenate([~np.isnan(batch[measured]).all(axis=0) for batch in self.numbers])
            _account_for_untimed(time_cells, rows, has_numbers, self.notes)

        if keys:
            values = join_values(list(self._long_tags(keys, stamps, rows, measured)))
            text_tags, described = [], {keys.value: self.tags[keys.value]}
        else:
            times, rows = self._in_time_order(stamps, rows)
            kept = numeric | np.isin(list(self.tags), list(worded))
            names = [tag.name for tag, is_kept in zip(self.tags.values(), kept, strict=True) if is_kept]
            values = pd.DataFrame(_gather(self.numbers, kept, rows).T, times, names, copy=False)
            text_tags, described = [tag for tag in self.tags.values() if tag.name and tag.is_text()], self.tags
            _refuse_hidden_key(
                values.drop(columns=[tag.name for tag in worded.values()]) if worded else values, text_tags
            )
            described = {position: tag for position, tag in described.items() if position not in worded}
        notes = dict.fromkeys([*self.notes, *filter(None, map(_note, described, described.values()))])
        time = self.names[self.block.date] or "time"
        words = {
            word_code(word): word for tag in worded.values() for word in sorted(tag.words, key=tag.words.__getitem__)
        }
        names = [tag.name for tag in text_tags]
        return Records(values, tuple(names), tuple(notes), time, stamps.day_first, stamps.unix, words)

    def _kept_text(self, is_long: bool) -> dict[int, Tag]:
        """The text tags that keep the codes of their words. In all other tags a word is a missing value."""
        kept = {}
        for row, (position, tag) in enumerate(self.tags.items()):
            is_tag = tag.name and not is_long and position not in self.qualities.values()
            if self.options.keeps_text and is_tag and tag.has_few_words():
                kept[position] = tag
                continue
            for batch in self.numbers if tag.met_text else ():
                batch[row, is_word(batch[row])] = np.nan
        return kept

    def _column(self, position: int) -> pa.Array:
        batches = self.cells[position]
        return pa.concat_arrays(batches if len({cells.type for cells in batches}) == 1 else list(map(as_text, batches)))

    def _time_cells(self) -> pa.Array:
        dates, clock = self._column(self.block.date), self.block.clock
        if clock is None:
            return dates
        self.notes.append(f"Joined the date in '{self.names[self.block.date]}' to the time in '{self.names[clock]}'.")
        days = pc.replace_substring_regex(as_text(dates), MIDNIGHT, "")
        clocks = pc.replace_substring_regex(as_text(self._column(clock)), r"^(\d\d?)$", r"\1:00")
        return pc.binary_join_element_wise(days, clocks, " ")

    def _stamps(self, cells: pa.Array) -> Stamps:
        try:
            stamps = parse_stamps(cells, self.options.day_first)
        except OpenDateOrderError:
            for tag, numbers in zip(self.tags.values(), self.numbers[0], strict=True):
                if is_time_name(tag.name) and (order := order_shown_by(numbers, cells)) is not None:
                    self.notes.append(f"'{tag.name}' shows that the {'day' if order else 'month'} comes first.")
                    return parse_stamps(cells, order)
            raise
        if stamps.counted:
            self.notes.append(f"The times were read as {stamps.counted}.")
        return stamps

    def _in_time_order(self, stamps: Stamps, rows: np.ndarray) -> tuple[pd.DatetimeIndex, np.ndarray]:
        times = to_index(stamps.take(rows), self.options.timezone, self.notes)
        order = np.argsort(times.asi8, kind="stable")[times.isna().sum() :]  # NaT sorts first.
        return times[order], rows[order]

    def _long_tags(self, keys: Keys, stamps: Stamps, timed: np.ndarray, value: np.ndarray) -> Iterator[pd.DataFrame]:
        """Each tag by itself, since each passes through a repeated hour in its own order."""
        values = _gather(self.numbers, value, np.arange(len(stamps.clock)))[0]
        values[~keys.good] = np.nan
        self.notes += keys.notes
        yield pd.DataFrame(index=self._in_time_order(stamps, timed[:0])[0])
        for name, rows in rows_of_each_tag(keys, stamps.clock, values, timed, self.notes):
            times, rows = self._in_time_order(stamps, rows)
            yield pd.DataFrame({name: values[rows]}, times)


def _has_digits(cells: pa.Array) -> np.ndarray:
    is_typed = pa.types.is_temporal(cells.type) or is_numeric(cells)
    found = cells.is_valid() if is_typed else pc.match_substring_regex(as_text(cells), r"\d")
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
    else:
        garbled |= _has_digits(labels)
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


def _refuse_hidden_key(values: pd.DataFrame, text_tags: list[Tag]) -> None:
    """Many differing rows for one time, beside a text column that varies, mean that the text is a key."""
    keys = [f"'{tag.name}' ({tag.examples()})" for tag in text_tags if len(tag.words) > 1]
    if keys and len(values) > 1.5 * (times := values.index.nunique()):
        distinct_rows = pd.util.hash_pandas_object(values).nunique()
        if distinct_rows > 1.5 * times:
            raise DataError(
                f"{len(values):,} rows share {times:,} times, so tag names or times of day seem to be in "
                f"{listing(keys, 3)}. Set `tag` and `value` to the columns of a long table, or export one column a tag."
            )


def _note(position: int, tag: Tag) -> str | None:
    if not tag.name:
        return f"Set aside column {position + 1}, which has no name." if tag.numbers or tag.is_text() else None
    if tag.is_text():
        return f"Set aside '{tag.name}', which holds text such as {tag.examples()}."
    if tag.unreadable:
        return f"'{tag.name}' has {tag.unreadable:,} unreadable cell(s), taken as missing: {tag.examples()}."
    return None
