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

from ...config import Reading
from ...errors import DataError
from ...utils.names import listing
from ..size_limits import MAX_CELLS, MAX_ROWS, check_size
from .files import text_blocks
from .header import NO_HEADER, Header, find_header
from .numbers import decimal_mark
from .records import SIZE_FIX, NoRecordsError, RawTable
from .times import CLOCK, DATE

_SEPARATORS = ",;\t|"
_HEAD_CHARACTERS = 1 << 20
_SAMPLE_CELLS = 20_000
_MAX_THREADS = 8
_GZIP_READ_AHEAD = 1 << 17

_TIME = re.compile(rf"{DATE.pattern}|{CLOCK.pattern.removeprefix('(?i)')}|0\d{{5}}")
_Parsed = tuple[pa.Table, list[str]]  # the cells, and how each short row starts


def delimited_table(file: io.BufferedReader, options: Reading, notes: list[str]) -> RawTable:
    blocks = text_blocks(file, options.encoding, notes)
    first = next(blocks, "")
    if "  " in first[:_HEAD_CHARACTERS] and not any(mark in first[:_HEAD_CHARACTERS] for mark in _SEPARATORS):
        first, blocks = _with_tabs(first), map(_with_tabs, blocks)
    separator, header, start = _find_dialect(first[:_HEAD_CHARACTERS], options)
    names, body = header.names, first[start:]
    notes += header.notes()
    _check_length(file, options.encoding, first.count("\n"), len(names) - 1)

    rows = list(islice(_rows(io.StringIO(body[:_HEAD_CHARACTERS]), separator), _SAMPLE_CELLS // len(names) + 5))
    # Arrow's own reading of times is not the one that the whole column settles.
    times = {each for row in rows[:5] for each, cell in enumerate(row[: len(names)]) if _TIME.fullmatch(cell)}
    sample = [cell for row in rows for cell in row]
    decimal = decimal_mark(pa.array(sample, pa.string()), options.decimal, point_is_usual=separator != ";")

    def batches() -> Iterator[list[pa.Array]]:
        short_rows: list[str] = []
        parse = partial(_parse, separator=separator, width=len(names), times=times, decimal=decimal)
        for table, short in _in_threads(parse, chain([body], blocks)):
            short_rows += short
            yield from (batch.columns for batch in table.to_batches())
        if short_rows:
            notes.append(f"Short rows were taken to lack their last cells: {listing(short_rows, 3)}.")

    return RawTable(names, batches(), decimal, header.above)


def _with_tabs(aligned: str) -> str:
    """Columns that are lined up with spaces."""
    return re.sub(" {2,}", "\t", "\n".join(map(str.strip, aligned.split("\n"))))


def _find_dialect(head: str, options: Reading) -> tuple[str, Header, int]:
    """The separator that gives the best table, its header, and where its records start."""
    if not head.strip(_SEPARATORS + " \n"):
        raise DataError("The file is empty. Export it again.")
    if re.match(r'\s*(\{|\[\s*[{\[])\s*["{\[]', head):
        raise NoRecordsError(
            "This is JSON, which is not read from files. Export a table, or pass a DataFrame to `fit`."
        )
    present = [separator for separator in _SEPARATORS if separator in head] or [","]
    headers = {separator: find_header(_rows(io.StringIO(head), separator), options) for separator in present}
    separator = max(headers, key=lambda separator: headers[separator].fit)
    if not headers[separator].names:
        raise (DataError if headers[separator].fit[0] else NoRecordsError)(NO_HEADER)
    lines = io.StringIO(head)
    deque(islice(_rows(lines, separator), headers[separator].body), maxlen=0)
    return separator, headers[separator], lines.tell()


def _check_length(file: io.BufferedReader, encoding: str | None, lines_read: int, tags: int) -> None:
    """Count the lines before parsing any, if the part read so far points to a table past the limits."""
    check_size("The table", 0, tags, SIZE_FIX)
    expected = lines_read * os.fstat(file.fileno()).st_size / max(file.tell() - _GZIP_READ_AHEAD, 1)
    if expected > MAX_ROWS or expected * tags > MAX_CELLS:
        resume, rows = file.tell(), -1
        for block in text_blocks(file, encoding, []):
            rows += block.count("\n")
            check_size("The part read so far", rows, tags, SIZE_FIX)
        file.seek(resume)


def _in_threads(parse: Callable[[str], _Parsed], blocks: Iterator[str]) -> Iterator[_Parsed]:
    """Like Executor.map, which would read the whole file ahead."""
    threads = min(pa.cpu_count(), _MAX_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        running = deque(pool.submit(parse, block) for block in islice(blocks, threads))
        while running:
            running.extend(pool.submit(parse, block) for block in islice(blocks, 1))
            yield running.popleft().result()


def _parse(block: str, separator: str, width: int, times: set[int], decimal: str | None) -> _Parsed:
    def parse(text: str) -> pa.Table:
        data = text.encode() or b"\n"
        return pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(
                column_names=list(map(str, range(width))), block_size=len(data) + 1, use_threads=False
            ),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types={str(each): pa.string() for each in times}, decimal_point=decimal or "."
            ),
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
        is_record = re.match(r"\d+([-/.,;\t|]|$)", start) or any(map(DATE.fullmatch, row[1:3] if len(row) > 2 else ()))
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
