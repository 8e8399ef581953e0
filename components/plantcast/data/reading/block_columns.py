"""One table's columns, taken batch by batch as numbers, with as little of their text as is needed later."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...config import Reading
from ...utils.names import match_names
from .columns import Block
from .long_format import MAX_COLUMNS
from .numbers import Tag, as_text, decimal_mark, is_numeric, is_word
from .quality import QUALITY, paired_quality
from .series_keys import may_be_key

_SAMPLE_ROWS = 1000


class BlockColumns:
    """A column is known by its position in the file."""

    def __init__(self, block: Block, decimal: str | None, options: Reading) -> None:
        self.block, self._decimal, self._declared_decimal = block, decimal, options.decimal
        self.tags = {position: Tag(name, options.words) for position, name in block.tags.items()}
        self.paired = paired_quality(block.tags)
        self._rows = {position: row for row, position in enumerate(self.tags)}  # in each batch of numbers
        self._numbers: list[np.ndarray] = []  # a (tags, rows) array for each batch
        named = match_names([*(options.tag or ()), *options.quality, options.value or ""], block.tags.values()).values()
        keeps_all = len(self.tags) <= MAX_COLUMNS or (named and options.tag)
        kept = [
            each
            for each, name in block.tags.items()
            if keeps_all or name in named or may_be_key(name) or QUALITY.fullmatch(name)
        ]
        self._cells: dict[int, list[pa.Array]] = {each: [] for each in (*block.times, *kept, *self.paired.values())}

    def add(self, columns: list[pa.Array]) -> None:
        dates = columns[self.block.times[0]]
        is_record = np.ones(len(dates), bool)
        if texts := [columns[position] for position in self.tags if not is_numeric(columns[position])]:
            is_record = has_digits(dates)
            if self._decimal is None:
                sample = pa.concat_arrays([as_text(cells[:_SAMPLE_ROWS]) for cells in texts])
                self._decimal = decimal_mark(sample, self._declared_decimal)
        numbers = np.empty((len(self.tags), len(dates)))
        for row, (position, tag) in enumerate(self.tags.items()):
            numbers[row] = tag.read(columns[position], self._decimal, is_record)
        numbers[np.isinf(numbers)] = np.nan
        self._numbers.append(numbers)
        for position, batches in self._cells.items():
            batches.append(columns[position])

    def cells(self, position: int) -> pa.Array:
        if len(batches := self._cells[position]) > 1:
            is_alike = len({each.type for each in batches}) == 1
            batches[:] = [pa.concat_arrays(batches if is_alike else list(map(as_text, batches)))]
        return batches[0]

    def cells_if_kept(self, position: int) -> pa.Array | None:
        return self.cells(position) if position in self._cells else None

    def values(self, position: int) -> np.ndarray:
        values = np.concatenate([batch[self._rows[position]] for batch in self._numbers])
        return np.where(is_word(values), np.nan, values)

    def set(self, position: int, rows: np.ndarray, values: np.ndarray | float) -> None:
        values, first = np.broadcast_to(values, rows.shape), 0
        for batch in self._numbers:
            inside = (rows >= first) & (rows < first + batch.shape[1])
            batch[self._rows[position], rows[inside] - first] = values[inside]
            first += batch.shape[1]

    def drop_words(self, positions: list[int]) -> None:
        for row in (self._rows[each] for each in positions if self.tags[each].met_text):
            for batch in self._numbers:
                batch[row, is_word(batch[row])] = np.nan

    def has_numbers(self, positions: list[int]) -> np.ndarray:
        rows = [self._rows[each] for each in positions]
        return np.concatenate([~np.isnan(batch[rows]).all(axis=0) for batch in self._numbers])

    def take(self, positions: list[int], rows: np.ndarray) -> np.ndarray:
        """A (positions, rows) array. It is the last use: batches are freed on the way, to hold down the peak."""
        tags, end = [self._rows[each] for each in positions], sum(batch.shape[1] for batch in self._numbers)
        place = np.full(end, -1)
        place[rows] = np.arange(len(rows))
        values = np.empty((len(tags), len(rows)))
        while self._numbers:
            batch = self._numbers.pop()
            places, end = place[end - batch.shape[1] : end], end - batch.shape[1]
            batch = batch if len(tags) == len(batch) else batch[tags]
            if len(places) and places[0] >= 0 and (np.diff(places) == 1).all():
                values[:, places[0] : places[-1] + 1] = batch
            else:
                values[:, places[places >= 0]] = batch[:, places >= 0]
        return values


def has_digits(cells: pa.Array) -> np.ndarray:
    is_typed = pa.types.is_temporal(cells.type) or is_numeric(cells)
    found = cells.is_valid() if is_typed else pc.match_substring_regex(as_text(cells), r"\d")
    return found.to_numpy(zero_copy_only=False)
