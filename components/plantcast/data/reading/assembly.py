"""From a raw table of any format to Records."""

from dataclasses import replace
from functools import cache, partial
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa

from ...config import Reading
from ...errors import DataError
from ...utils.names import listing, match_names
from ..size_limits import check_size
from .block_columns import BlockColumns
from .block_times import account_for_untimed, row_times
from .columns import find_blocks
from .joining import join_records, join_values
from .long_format import Layout, find_layout, is_system_row, is_value_name, rows_of_each_series, series_names
from .numbers import Tag, word_code
from .quality import bad_rows, holds_quality
from .records import SIZE_FIX, RawTable, Records
from .series_keys import TAG_NAME
from .zones import to_index


def assemble(table: RawTable, options: Reading, notes: list[str]) -> Records:
    batches = iter(table.batches)
    first = next(batches, [pa.array([], pa.string())] * len(table.names))
    blocks = find_blocks(table.names, table.above, first, options)
    tables = [BlockColumns(block, table.decimal, options) for block in blocks]
    rows = 0
    for batch in chain([first], batches):
        rows += len(batch[0])
        check_size("The part read so far", rows, len(batch) - 1, SIZE_FIX)
        for columns in tables:
            columns.add(batch)
    if rows > len(first[0]):
        pa.default_memory_pool().release_unused()  # The peak comes next, when the batches are joined.
    if len(blocks) > 1:
        starts = listing(f"{block.times[0] + 1} ('{table.names[block.times[0]]}')" for block in blocks)
        notes.append(f"Read {len(blocks)} tables side by side, with their times in columns {starts}.")
    records = join_records([_Assembly(columns, table, options).records() for columns in tables])
    return replace(records, notes=(*notes, *records.notes))


class _Assembly:
    """One table, once all of it is read."""

    def __init__(self, columns: BlockColumns, table: RawTable, options: Reading) -> None:
        self.columns, self.options, self.is_ordered, self.notes = columns, options, table.is_ordered, list[str]()
        self.time = tuple(table.names[each] or "time" for each in columns.block.times)
        self.time_cells, self.stamps = row_times(columns, list(self.time), options, self.notes)
        self.rows = np.flatnonzero(~np.isnat(self.stamps.clock))
        self.tags = dict(columns.tags)  # columns of quality leave it as they are applied
        self.worded: list[Tag] = []  # the text tags that keep the codes of their words

    def records(self) -> Records:
        for position, tag in self.tags.items():
            if (
                with_units := tag.numbers_with_units(partial(self.columns.values, position), self._tag_names)
            ) is not None:
                self.columns.set(position, with_units.index.to_numpy(), with_units.to_numpy())
        self._apply_paired_quality()
        layout = find_layout(
            self.tags, self.columns.cells_if_kept, self.columns.values, self.stamps.clock, self.options
        )
        values = self._by_keys(layout) if layout.keys else self._wide(layout)
        tags = self.tags.values()
        return Records(
            values,
            () if layout.keys else tuple(tag.name for tag in tags if tag.name and tag.is_text()),
            tuple(dict.fromkeys(self.notes)),
            self.time
            if self.time[1:] and (self.options.time_columns[1:] or self.columns.block.date_parts > 1)
            else self.time[0],
            self.stamps.day_first,
            self.stamps.unix,
            {word_code(word): word for tag in self.worded for word in sorted(tag.words, key=tag.words.__getitem__)},
            {tag.name: tag.unit for tag in tags if tag.unit and tag.name in values},
            tuple(self.tags[each].name for each in layout.keys if layout.is_long),
        )

    def _tag_names(self) -> np.ndarray | None:
        """A number for each row's tag, in a table that names them."""
        names = [
            each
            for each, tag in self.tags.items()
            if tag.name in (self.options.tag or ()) or (TAG_NAME.fullmatch(tag.name) and tag.is_text())
        ]
        return series_names(list(map(self.columns.cells, names)))[0] if names else None

    def _wide(self, layout: Layout) -> pd.DataFrame:
        self._apply_row_quality(layout, series=1)
        named = {each: tag for each, tag in self.tags.items() if tag.name}
        worded = [each for each, tag in named.items() if self.options.keeps_text and tag.has_few_words()]
        numeric = [each for each, tag in named.items() if not tag.is_text()]
        self._keep_numbers(numeric)
        times, rows = self._in_time_order(self.rows)
        kept, self.worded = sorted(numeric + worded), [named[each] for each in worded]
        values = pd.DataFrame(self.columns.take(kept, rows).T, times, [named[each].name for each in kept], copy=False)
        measured = values.drop(columns=[tag.name for tag in self.worded]) if worded else values
        _refuse_hidden_key(measured, [tag for tag in named.values() if tag.is_text() and self.options.tag != ()])
        self.notes += filter(None, (_note(each, tag) for each, tag in self.tags.items() if each not in worded))
        return values

    def _by_keys(self, layout: Layout) -> pd.DataFrame:
        series, names = series_names([self.columns.cells(each) for each in layout.keys])
        self._apply_row_quality(layout, len(names))
        self._keep_numbers(layout.values)
        readings = self.columns.take(layout.values, np.arange(len(series)))
        # With no zone, all series must have offsets or none.
        frames = [pd.DataFrame(index=self._in_time_order(self.rows[:0] if self.options.timezone else self.rows)[0][:0])]
        # Each series by itself, since each passes through a repeated hour in its own order.
        for name, own in rows_of_each_series(series, names, self.rows, self.notes):
            times, own = self._in_time_order(own)
            labels = [name] if layout.is_long else [f"{name} {self.tags[each].name}" for each in layout.values]
            frames.append(pd.DataFrame(readings[:, own].T, times, labels))
        unused = [each for each, tag in self.tags.items() if tag.name and each not in layout.keys + layout.values]
        keys, values, others = (
            listing(f"'{self.tags[each].name}'" for each in positions)
            for positions in (layout.keys, layout.values, unused)
        )
        self.notes.append(f"Read as long format, with tags in {keys} and values in {values}.")
        self.notes += [f"Set aside the column(s) {others}."] if unused else []
        self.notes += filter(None, (_note(each, self.tags[each]) for each in layout.values))
        return join_values(frames)

    def _keep_numbers(self, positions: list[int]) -> None:
        self.columns.drop_words(positions)
        if len(self.rows) < len(self.time_cells):
            account_for_untimed(self.time_cells, self.rows, self.columns.has_numbers(positions), self.notes)

    def _apply_paired_quality(self) -> None:
        paired, tags = self.columns.paired, self.columns.tags

        @cache
        def vary_under_zero() -> bool:
            return any(self._varies(each, 1) for each, marks in paired.items() if not self.columns.values(marks).any())

        for position, marks in paired.items():
            name, cells = tags[marks].name, self.columns.cells(marks)
            if self.options.good or holds_quality(name, cells, tags[position].name.lower().endswith("value")):
                bad = bad_rows({name: cells}, self.options.good, vary_under_zero, self.notes)
                self.columns.set(position, np.flatnonzero(bad), np.nan)
                self.tags.pop(marks, None)

    def _apply_row_quality(self, layout: Layout, series: int) -> None:
        marks = {each: (self.tags[each].name, self.columns.cells(each)) for each in layout.qualities}
        if not (marks and layout.values):
            return
        is_sure = layout.is_long or self.options.good or match_names(self.options.quality, dict(marks.values()))
        is_value = is_value_name(self.tags[first := layout.values[0]].name)
        marks = {each: named for each, named in marks.items() if is_sure or holds_quality(*named, is_value)}
        if not marks:
            return
        rows, notes = self.rows, list[str]()
        if len(layout.keys) == 1:
            rows = rows[~is_system_row(self.columns.cells(layout.keys[0]))[rows]]
        columns = {name: cells.take(rows) for name, cells in marks.values()}
        bad = rows[bad_rows(columns, self.options.good, partial(self._varies, first, series), notes)]
        # Among several tags, words such as Good and Bad may judge the product, and its readings then look alive.
        is_open = not (is_sure or layout.keys) and layout.values[1:] and all(self.tags[each].met_text for each in marks)
        if is_open and any(pd.Series(self.columns.values(each)[bad]).nunique() > 1 for each in layout.values[:8]):
            return
        for position in layout.values:
            self.columns.set(position, bad, np.nan)
        self.notes += notes
        self.tags = {each: tag for each, tag in self.tags.items() if each not in marks}

    def _varies(self, position: int, series: int) -> bool:
        return pd.Series(self.columns.values(position)).nunique() > series

    def _in_time_order(self, rows: np.ndarray) -> tuple[pd.DatetimeIndex, np.ndarray]:
        times = to_index(self.stamps.take(rows), self.options.timezone, self.notes, self.is_ordered)
        order = np.argsort(times.asi8, kind="stable")[times.isna().sum() :]  # NaT sorts first.
        return times[order], rows[order]


def _refuse_hidden_key(values: pd.DataFrame, text_tags: list[Tag]) -> None:
    """Many differing rows for one time, beside a text column that varies, mean that the text is a key."""
    keys = [f"'{tag.name}' ({tag.examples()})" for tag in text_tags if len(tag.words) > 1]
    if keys and len(values) > 1.5 * (times := values.index.nunique()):
        distinct_rows = pd.util.hash_pandas_object(values).nunique()
        if distinct_rows > 1.5 * times:
            raise DataError(
                f"{len(values):,} rows share {times:,} times, so tag names or times of day seem to be in "
                f"{listing(keys, 3)}. Set `tag` to the columns that name a series, or to [] to average such rows."
            )


def _note(position: int, tag: Tag) -> str | None:
    if not tag.name:
        return f"Set aside column {position + 1}, which has no name." if tag.numbers or tag.is_text() else None
    if tag.is_text():
        return f"Set aside '{tag.name}', which holds text such as {tag.examples()}."
    if tag.unit and not tag.unreadable:
        return f"The cells of '{tag.name}' carry a unit, and are read in {tag.unit}."
    if tag.censored and not tag.unreadable:
        return f"'{tag.name}' has {tag.censored:,} result(s) such as <X or >X, read as half of X and as X."
    if tag.unreadable:
        return f"'{tag.name}' has {tag.unreadable:,} unreadable cell(s), taken as missing: {tag.examples()}."
    return None
