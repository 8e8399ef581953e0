"""Reading files of records, a database, a DataFrame, a list of times, one time."""

import glob
import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ...config import Reading
from ...errors import DataError
from ..size_limits import check_size
from .assembly import assemble
from .columns import NoTimeColumnError
from .delimited import delimited_table
from .file_changes import read_whole
from .files import is_parquet, opened, text_blocks
from .joining import join_records, refuse_overlaps
from .records import SIZE_FIX, Records
from .times import OpenDateOrderError, parse_stamps, unreadable_time
from .typed import frame_table, parquet_table
from .workbook import is_workbook, sheet_tables
from .zones import to_index


def matching_files(path: Path) -> list[Path]:
    """The file of that name, or else those that it matches as a glob, without Excel's lock files."""
    if path.exists():
        return [path]
    folder = next(parent for parent in path.absolute().parents if parent.exists())  # its name may hold brackets
    pattern = str(path.absolute().relative_to(folder))
    found = (folder / name for name in glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207
    return sorted(file for file in found if file.is_file() and not file.name.startswith("~$")) or [path]


def read_records(path: Path, options: Reading) -> Records:
    """Read delimited text (plain or gzipped), a workbook or Parquet, told apart by content; or a glob of them."""
    files, parts, undecided = matching_files(path), {}, {}
    for file in files:
        try:
            parts[file] = _read_file(file, options)
        except OpenDateOrderError as error:
            undecided[file] = error
    # The file for the first days of a month takes the order of day and month from the others.
    orders = {part.day_first for part in parts.values()} - {None}
    for file, question in undecided.items():
        if len(orders) != 1:
            raise question
        parts[file] = _read_file(file, options.model_copy(update={"day_first": next(iter(orders))}))
    return join_records([parts[file] for file in files], [file.name for file in files])


def _read_file(path: Path, options: Reading) -> Records:
    def read() -> Records:
        notes: list[str] = []
        with _naming(path), opened(path) as file:
            if is_workbook(file):
                return _read_workbook(file, options)
            table = parquet_table(file) if is_parquet(file) else delimited_table(file, options, notes)
            return assemble(table, options, notes)

    return read_whole(path, read)


def _read_workbook(file: io.BufferedReader, options: Reading) -> Records:
    parts, passed_over = {}, {}
    for sheet, table, notes in sheet_tables(file, options):
        try:
            with _naming(f"Sheet '{sheet}'"):
                parts[f"Sheet '{sheet}'"] = assemble(table, options, notes)
        except NoTimeColumnError as error:
            passed_over[sheet] = error
    if not parts:
        raise next(iter(passed_over.values()), DataError("No sheet is visible. Name one in `sheet`."))
    refuse_overlaps(list(parts.values()), list(parts), "Set `sheet` to the one to read.")
    records = join_records(list(parts.values()), list(parts))
    notes = [f"Set aside the sheet '{sheet}', which has no time column." for sheet in passed_over]
    return replace(records, notes=(*records.notes, *notes))


def read_database(label: str, url: str, table: str | None, query: str | None, options: Reading) -> Records:
    """Read a table or a query. Messages name the database by `label`, never by its URL."""
    from .database import database_table

    with _naming(label), database_table(url, table, query) as rows:
        return assemble(rows, options, [])


def records_from_frame(frame: pd.DataFrame, options: Reading) -> Records:
    """Read a DataFrame by the rules for files. The time may be a column or the index."""
    return assemble(frame_table(frame, options), options, [])


def read_frame(frame: pd.DataFrame, tags: Collection[str], options: Reading) -> pd.DataFrame:
    """A model's input. Floats under its own `tags`, on sorted times, leave the reader nothing to interpret."""
    times, names = frame.index, frame.columns.tolist()
    is_timed = (
        isinstance(times, pd.DatetimeIndex) and times.is_monotonic_increasing and (times.tz or not options.timezone)
    )
    if is_timed and len(set(names) & set(tags)) == len(names) and (values := frame.to_numpy()).dtype == float:
        check_size("The table", len(times), len(names), SIZE_FIX)
        if values.size and not np.isinf(values).any():
            return pd.DataFrame(values.copy(order="F"), times.as_unit("us"), frame.columns, copy=False)
    return records_from_frame(frame, options).values


def read_times(path: Path, options: Reading) -> pd.DatetimeIndex:
    """Read one time a line, in file order, passing over titles, empty lines and # comments."""
    lines: list[str] = []
    with _naming(path), opened(path) as file:
        for block in text_blocks(file, options.encoding, []):
            lines += block.splitlines()
            check_size("The part read so far", len(lines), 1, "List fewer times.")
        texts = [text for line in lines if (text := line.partition("#")[0].strip("\"',;|\t \xa0"))]
        stamps = parse_stamps(pa.array(texts, pa.string()), options.day_first)
        unread = pd.isna(stamps.clock)
        titles = next((row for row, text in enumerate(texts) if text[0].isdigit() or not unread[row]), None)
        if titles is None:
            raise DataError("It holds no times. Write one a line, such as 2024-01-31 08:00.")
        return parse_times(texts[titles:], options)


def parse_time(text: str, options: Reading) -> pd.Timestamp:
    """Read one typed time."""
    # With no neighbours to place it, a time in the repeated autumn hour needs its offset.
    first, second = parse_times([text, text], options)
    if first != second:
        raise DataError(f"'{text}' occurs twice in {options.timezone}. Write '{first}' or '{second}'.")
    return first


def parse_times(texts: list[str], options: Reading) -> pd.DatetimeIndex:
    stamps = parse_stamps(pa.array(texts, pa.string()), options.day_first)
    if (unread := pd.isna(stamps.clock)).any():
        raise unreadable_time(f"'{texts[unread.argmax()]}'")
    times = to_index(stamps, options.timezone, [])
    if times.hasnans:
        raise DataError(
            f"'{texts[times.isna().argmax()]}' does not exist in {options.timezone}: "
            "the clocks went forward. Give another time."
        )
    return times


@contextmanager
def _naming(source: Path | str) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise type(error)(f"{source}: {error}") from None
