"""From a raw table of any format to Records."""

from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...config import Reading
from ...errors import DataError
from ...utils.names import listing, match_names
from ..size_limits import check_size
from .columns import Block, find_blocks, is_time_name
from .joining import join_records, join_values
from .long_format import MAX_COLUMNS, Layout, find_layout, is_system_row, may_be_key, rows_of_each_series, series_names
from .numbers import Tag, as_text, decimal_mark, is_numeric, is_word, word_code
from .quality import bad_rows, holds_quality, paired_quality, vary
from .records import SIZE_FIX, RawTable, Records
from .time_parts import by_format, date_and_clock, since
from .times import OpenDateOrderError, Stamps, order_shown_by, parse_stamps, unreadable_time
from .zones import to_index

_SAMPLE_ROWS = 1000


def assemble(table: RawTable, options: Reading, notes: list[str]) -> Records:
    batches = iter(table.batches)
    first = next(batches, [pa.array([], pa.string())] * len(table.names))
    blocks = find_blocks(table.names, table.above, first, options)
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
        starts = listing(f"{block.times[0] + 1} ('{table.names[block.times[0]]}')" for block in blocks)
        notes.append(f"Read {len(blocks)} tables side by side, with their times in columns {starts}.")
    records = join_records([reader.records() for reader in readers])
    return replace(records, notes=(*notes, *records.notes))


class _BlockReader:
    """Takes one table's columns batch by batch, and keeps as little of their text as it can."""

    def __init__(self, block: Block, table: RawTable, options: Reading) -> None:
        self.block, self.table, self.options, self.decimal = block, table, options, table.decimal
        self.tags = {position: Tag(name, options.words) for position, name in block.tags.items()}
        self.rows = {position: row for row, position in enumerate(self.tags)}  # in each batch of numbers
        self.numbers: list[np.ndarray] = []  # a (tags, rows) array for each batch
        self.notes: list[str] = []
        self.paired = paired_quality(block.tags)
        keys = match_names([*options.tag, *options.quality, options.value or ""], block.tags.values()).values()
        is_narrow = len(self.tags) <= MAX_COLUMNS
        kept = [each for each, name in block.tags.items() if is_narrow or name in keys or may_be_key(name)]
        kept = list(block.tags) if set(keys) and options.tag else kept
        self.cells: dict[int, list[pa.Array]] = {each: [] for each in (*block.times, *kept, *self.paired.values())}

    def read(self, columns: list[pa.Array]) -> None:
        dates = columns[self.block.times[0]]
        is_record = np.ones(len(dates), bool)
        if texts := [columns[position] for position in self.tags if not is_numeric(columns[position])]:
            is_record = _has_digits(dates)
            if self.decimal is None:
                sample = pa.concat_arrays([as_text(cells[:_SAMPLE_ROWS]) for cells in texts])
                self.decimal = decimal_mark(sample, self.options.decimal)
        numbers = np.empty((len(self.tags), len(dates)))
        for row, (position, tag) in enumerate(self.tags.items()):
            numbers[row] = tag.read(columns[position], self.decimal, is_record)
        numbers[np.isinf(numbers)] = np.nan
        self.numbers.append(numbers)
        for position, batches in self.cells.items():
            batches.append(columns[position])

    def records(self) -> Records:
        for position, tag in self.tags.items():
            if (with_units := tag.numbers_with_units()) is not None:
                self._set(position, with_units.index.to_numpy(), with_units.to_numpy())
        time_cells, stamps = self._times()
        rows = np.flatnonzero(~np.isnat(stamps.clock))
        marks = self._apply_paired_quality()
        tags = {position: tag for position, tag in self.tags.items() if position not in marks}
        layout = find_layout(tags, self._column, self._values, stamps.clock, self.options)
        series, names = series_names([self._cells(each) for each in layout.keys]) if layout.keys else (None, [""])
        marks += self._apply_row_quality(layout, rows, len(names))
        worded = {} if layout.keys else self._kept_text(marks)
        numeric = layout.values if layout.keys else [each for each, tag in tags.items() if tag.name and not tag.is_text()]
        kept = [each for each in tags if (each in numeric or each in worded) and each not in marks]
        self._drop_words([each for each in tags if each not in worded])
        if len(rows) < len(time_cells):
            measured = [self.rows[each] for each in kept if each not in worded]
            has_numbers = np.concatenate([~np.isnan(batch[measured]).all(axis=0) for batch in self.numbers])
            _account_for_untimed(time_cells, rows, has_numbers, self.notes)

        is_kept, keys = np.isin(list(self.tags), kept), tuple(tags[each].name for each in layout.keys)
        if series is not None:
            readings, columns = _gather(self.numbers, is_kept, np.arange(len(series))), [tags[each].name for each in kept]
            frames = [pd.DataFrame(index=self._in_time_order(stamps, rows[:0])[0])]
            # Each series by itself, since each passes through a repeated hour in its own order.
            for name, own in rows_of_each_series(series, names, rows, self.notes):
                times, own = self._in_time_order(stamps, own)
                labels = [name] if layout.is_long else [f"{name} {column}" for column in columns]
                frames.append(pd.DataFrame(readings[:, own].T, times, labels))
            values, text_tags, described = join_values(frames), [], kept
            self._note_layout(keys, columns, [tag.name for each, tag in tags.items() if each not in (*kept, *layout.keys, *marks)])
        else:
            times, rows = self._in_time_order(stamps, rows)
            values = pd.DataFrame(_gather(self.numbers, is_kept, rows).T, times, [tags[each].name for each in kept], copy=False)
            described = [each for each in tags if each not in (*worded, *marks)]
            text_tags = [tag for each, tag in tags.items() if tag.name and tag.is_text() and each not in marks]
            _refuse_hidden_key(values.drop(columns=[tag.name for tag in worded.values()]) if worded else values, text_tags)
        notes = dict.fromkeys([*self.notes, *filter(None, (_note(each, tags[each]) for each in described))])
        time = tuple(self.table.names[each] or "time" for each in self.block.times)
        return Records(
            values,
            tuple(tag.name for tag in text_tags),
            tuple(notes),
            time if self.block.time_format and time[1:] else time[0],
            stamps.day_first,
            stamps.unix,
            {word_code(word): word for tag in worded.values() for word in sorted(tag.words, key=tag.words.__getitem__)},
            {tag.name: tag.unit for tag in tags.values() if tag.unit and tag.name in values},
            keys if layout.is_long else (),
        )

    def _note_layout(self, keys: tuple[str, ...], values: list[str], unused: list[str]) -> None:
        tags, readings, others = (listing(f"'{name}'" for name in each if name) for each in (keys, values, unused))
        self.notes.append(f"Read as long format, with tags in {tags} and values in {readings}.")
        self.notes += [f"Set aside the column(s) {others}."] * bool(others)

    def _apply_paired_quality(self) -> list[int]:
        """Returns the columns that held quality marks."""
        used = []
        for position, marks in self.paired.items():
            name, cells = self.tags[marks].name, self._cells(marks)
            if self.options.good or holds_quality(name, cells) or self.tags[position].name.lower().endswith("value"):
                bad = bad_rows({name: cells}, self.options.good, lambda each=position: vary(self._values(each)), self.notes)  # type: ignore[misc]
                self._set(position, np.flatnonzero(bad), np.nan)
                used.append(marks)
        return used

    def _apply_row_quality(self, layout: Layout, rows: np.ndarray, series: int) -> list[int]:
        """With one reading in a row, a column of quality is about that reading. Returns the columns that were used."""
        is_declared = bool(match_names(self.options.quality, self.block.tags.values()))
        if not (is_declared or len(layout.values) == 1):
            return []
        is_sure = is_declared or layout.is_long or self.options.good or self.tags[layout.values[0]].name.lower() == "value"
        used = [each for each in layout.qualities if is_sure or holds_quality(self.tags[each].name, self._cells(each))]
        if used and layout.values:
            if len(layout.keys) == 1:
                rows = rows[~is_system_row(self._cells(layout.keys[0]))[rows]]
            columns = {self.tags[each].name: self._cells(each).take(rows) for each in used}
            bad = bad_rows(columns, self.options.good, lambda: vary(self._values(layout.values[0]), series), self.notes)
            for position in layout.values:
                self._set(position, rows[bad], np.nan)
        return used

    def _kept_text(self, marks: list[int]) -> dict[int, Tag]:
        """The text tags that keep the codes of their words."""
        tags = self.tags.items() if self.options.keeps_text else ()
        return {each: tag for each, tag in tags if tag.name and each not in marks and tag.has_few_words()}

    def _drop_words(self, positions: list[int]) -> None:
        for row in (self.rows[each] for each in positions if self.tags[each].met_text):
            for batch in self.numbers:
                batch[row, is_word(batch[row])] = np.nan

    def _values(self, position: int) -> np.ndarray:
        values = np.concatenate([batch[self.rows[position]] for batch in self.numbers])
        return np.where(is_word(values), np.nan, values)

    def _set(self, position: int, rows: np.ndarray, values: np.ndarray | float) -> None:
        values, first = np.broadcast_to(values, rows.shape), 0
        for batch in self.numbers:
            inside = (rows >= first) & (rows < first + batch.shape[1])
            batch[self.rows[position], rows[inside] - first] = values[inside]
            first += batch.shape[1]

    def _column(self, position: int) -> pa.Array | None:
        return self._cells(position) if position in self.cells else None

    def _cells(self, position: int) -> pa.Array:
        if len(batches := self.cells[position]) > 1:
            batches[:] = [pa.concat_arrays(batches if len({each.type for each in batches}) == 1 else list(map(as_text, batches)))]
        return batches[0]

    def _times(self) -> tuple[pa.Array, Stamps]:
        """The cells as they are written, and as times."""
        (cells, *others), names = map(self._cells, self.block.times), [self.table.names[each] for each in self.block.times]
        if self.options.start:
            start = parse_stamps(pa.array([self.options.start]), self.options.day_first)
            if np.isnat(start.clock[0]):
                raise unreadable_time(f"the `start` '{self.options.start}'")
            return cells, parse_stamps(since(pd.Timestamp(start.clock[0], tz="UTC" if start.is_utc[0] else None), cells), None)
        if self.block.time_format and not pa.types.is_temporal(cells.type):
            times = by_format([cells, *others], self.block.time_format)
            if times.null_count < len(times) or not self.options.is_lenient:
                return pc.binary_join_element_wise(*map(as_text, (cells, *others)), " "), parse_stamps(times, None)
        elif others:
            self.notes.append(f"Joined the date in '{names[0]}' to the time in '{names[1]}'.")
            cells = date_and_clock(cells, others[0], names[1])
        return cells, self._stamps(cells)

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
        times = to_index(stamps.take(rows), self.options.timezone, self.notes, self.table.is_ordered)
        order = np.argsort(times.asi8, kind="stable")[times.isna().sum() :]  # NaT sorts first.
        return times[order], rows[order]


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
    if tag.unit and not tag.unreadable:
        return f"The cells of '{tag.name}' carry a unit, and are read in {tag.unit}."
    if tag.unreadable:
        return f"'{tag.name}' has {tag.unreadable:,} unreadable cell(s), taken as missing: {tag.examples()}."
    return None
