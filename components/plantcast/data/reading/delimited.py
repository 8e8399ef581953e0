"""Delimited text: finding the header and the separator, then parsing block by block."""

import csv
import io
import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import chain, islice

import pyarrow as pa
import pyarrow.csv

from ...errors import DataError
from ...names import listing, match_names
from ..size_limits import MAX_CELLS, MAX_ROWS, check_size
from .columns import find_time, tidy_name
from .files import text_blocks
from .numbers import decimal_mark
from .records import SIZE_CURE, RawTable, ReadOptions

_SEPARATORS = ",;\t|"
_HEAD_CHARACTERS = 1 << 20
_HEAD_ROWS = 200
_SAMPLE_CELLS = 20_000
_MOST_THREADS = 8
_GZIP_READ_AHEAD = 1 << 17

_Parsed = tuple[pa.Table, list[str]]  # the cells, and how each short row starts


def delimited_table(file: io.BufferedReader, options: ReadOptions, notes: list[str]) -> RawTable:
    blocks = text_blocks(file, notes)
    first = next(blocks, "")
    separator, names, start = _find_header(first[:_HEAD_CHARACTERS], options.time, notes)
    time = find_time(names, options.time)
    body = first[start:]
    _check_length(file, first.count("\n"), len(names) - 1)

    rows = islice(_rows(io.StringIO(body[:_HEAD_CHARACTERS]), separator), _SAMPLE_CELLS // len(names) + 5)
    sample = [cell for row in rows for cell in row[:time] + row[time + 1 :]]
    decimal = decimal_mark(pa.array(sample, pa.string()), options.decimal, point_is_usual=separator != ";")

    def batches() -> Iterator[list[pa.Array]]:
        short_rows: list[str] = []
        parse = partial(_parse, separator=separator, width=len(names), time=time, decimal=decimal)
        for table, short in _in_threads(parse, chain([body], blocks)):
            short_rows += short
            yield from (batch.columns for batch in table.to_batches())
        if short_rows:
            notes.append(f"Short rows were taken to lack their last cells: {listing(short_rows, 3)}.")

    return RawTable(names, batches(), decimal)


def _find_header(head: str, time: str, notes: list[str]) -> tuple[str, list[str], int]:
    """The separator, the names and where the header ends: the widest row that names the time column."""
    candidates = []
    for separator in _SEPARATORS:
        lines = io.StringIO(head)
        for number, row in enumerate(islice(_rows(lines, separator), _HEAD_ROWS)):
            names = [tidy_name(cell) for cell in row]
            # A title such as "Date;2024-01-31" may name the time column too, but holds fewer words.
            words = sum(not name[0].isdigit() for name in names if name)
            rank = (bool(match_names([time], names)), words, -number)
            candidates.append((rank, number, separator, names, lines.tell()))
    if not any(any(names) for *_, names, _ in candidates):
        raise DataError("The file is empty. Export it again.")
    _, above, separator, names, end = max(candidates, key=lambda candidate: candidate[0])
    if above:
        notes.append(f"Skipped {above} row(s) above the header.")
    return separator, names, end


def _check_length(file: io.BufferedReader, lines_read: int, tags: int) -> None:
    """Count the lines before parsing any, if the part read so far points to a table past the limits."""
    check_size("The table", 0, tags, SIZE_CURE)
    expected = lines_read * os.fstat(file.fileno()).st_size / max(file.tell() - _GZIP_READ_AHEAD, 1)
    if expected > MAX_ROWS or expected * tags > MAX_CELLS:
        resume, rows = file.tell(), -1
        for block in text_blocks(file, []):
            rows += block.count("\n")
            check_size("The part read so far", rows, tags, SIZE_CURE)
        file.seek(resume)


def _in_threads(parse: Callable[[str], _Parsed], blocks: Iterator[str]) -> Iterator[_Parsed]:
    """Like Executor.map, which would read the whole file ahead."""
    threads = min(pa.cpu_count(), _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        running = deque(pool.submit(parse, block) for block in islice(blocks, threads))
        while running:
            running.extend(pool.submit(parse, block) for block in islice(blocks, 1))
            yield running.popleft().result()


def _parse(block: str, separator: str, width: int, time: int, decimal: str | None) -> _Parsed:
    def parse(text: str) -> pa.Table:
        data = text.encode() or b"\n"
        return pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(
                column_names=list(map(str, range(width))), block_size=len(data) + 1, use_threads=False
            ),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types={str(time): pa.string()}, decimal_point=decimal or "."),
        )

    # Arrow lets a quote that is never closed swallow the rest of the block.
    if '"' not in block or block.count('"') % 2 == 0:
        with suppress(pa.ArrowInvalid):
            return parse(block), []
    squared, short_rows = _squared(block, separator, width)
    return parse(squared), short_rows


def _squared(block: str, separator: str, width: int) -> tuple[str, list[str]]:
    """The block with every row as wide as the header, as Arrow needs it."""
    squared = io.StringIO()
    writer = csv.writer(squared, delimiter=separator)
    short_rows: list[str] = []
    cut_short = False
    for row in _rows(io.StringIO(block), separator, strict=block.count('"') % 2 == 1):
        start = separator.join(row)[:40]
        is_record = re.match(r"\d+([-/.,;\t|]|$)", start)
        if is_record and any(cell.strip(_SEPARATORS + " ") for cell in row[width:]):
            raise DataError(
                f"The row '{start}' has {len(row)} cells but the header has {width}. "
                f"Name every column, and quote cells that hold {separator!r}."
            )
        # Where a file leaves out empty last cells throughout, a short last row is no sign of damage.
        cut_short = bool(is_record) and len(row) < width and not short_rows
        if is_record and len(row) < width:
            short_rows.append(f"'{start}'")
        writer.writerow(row[:width] + [""] * (width - len(row)))
    if cut_short and not block.endswith("\n"):
        raise DataError(
            f"The file is truncated: it ends inside the row {short_rows[-1]}. Export it again or delete that row."
        )
    return squared.getvalue(), short_rows


def _rows(lines: io.StringIO, separator: str, strict: bool = False) -> Iterator[list[str]]:
    try:
        yield from csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    except csv.Error as error:
        raise DataError(
            f"A quote is left open or a cell is far too long ({error}). Mend the file or export it again."
        ) from error
