"""Reading files of records, a database, a DataFrame, a list of times, one time."""

import glob
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from ...config import Reading
from ...errors import DataError
from ..size_limits import check_size
from .assembly import assemble
from .delimited import delimited_table
from .file_changes import read_whole
from .files import is_parquet, opened, text_blocks
from .joining import join_records, refuse_overlaps
from .long_format import is_value_name
from .records import SIZE_FIX, NoRecordsError, Records
from .times import OpenDateOrderError, parse_stamps, unreadable_time
from .typed import frame_table, parquet_table
from .workbook import is_workbook, sheet_tables, unpack_archive
from .zones import to_index

Label = TypeVar("Label", str, Path)
Part = Records | DataError  # an error that the other parts may settle, or excuse


def matching_files(path: Path) -> list[Path]:
    """The file of that name, or else those that it matches as a glob, without Excel's lock files."""
    if path.exists():
        return [path]
    folder = next(parent for parent in path.absolute().parents if parent.exists())  # its name may hold brackets
    pattern = str(path.absolute().relative_to(folder))
    found = (folder / name for name in glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207
    return sorted(file for file in found if file.is_file() and not file.name.startswith("~$")) or [path]


def read_records(path: Path, options: Reading) -> Records:
    """Read delimited text, a workbook, Parquet or an archive of them, told apart by content; or a glob of them."""
    parts, tables = _read_files({file: file for file in matching_files(path)}, options), {}
    for file, part in parts.items():
        if isinstance(part, DataError):
            raise part
        tables[str(file)] = part
    return join_records(_named_after(tables), [file.name for file in parts])


def _read_files(files: Mapping[Label, Path], options: Reading, in_archive: bool = False) -> dict[Label, Part]:
    def read(label: Label, reading: Reading) -> Part:
        try:
            with _naming(label):
                return read_whole(files[label], lambda: _read_file(files[label], reading, in_archive))
        except (OpenDateOrderError, NoRecordsError) as error:
            return error

    parts = {label: read(label, options) for label in files}
    # The file for the first days of a month takes the order of day and month from the others.
    if len(orders := {part.day_first for part in parts.values() if isinstance(part, Records)} - {None}) == 1:
        ordered = options.model_copy(update={"day_first": orders.pop()})
        parts |= {label: read(label, ordered) for label, part in parts.items() if isinstance(part, OpenDateOrderError)}
    return parts


def _read_file(path: Path, options: Reading, in_archive: bool) -> Records:
    with opened(path) as file:
        if not is_workbook(file):
            notes: list[str] = []
            return assemble(
                parquet_table(file) if is_parquet(file) else delimited_table(file, options, notes), options, notes
            )
        with TemporaryDirectory() as folder:
            if not in_archive and (members := unpack_archive(file, Path(folder))) is not None:
                return _without_notes(
                    _read_files(dict(members), options, in_archive=True), "Unpack it, and name the one to read."
                )
        sheets: dict[str, Part] = {}
        for sheet, table, notes in sheet_tables(file, options):
            try:
                with _naming(label := f"Sheet '{sheet}'"):
                    sheets[label] = assemble(table, options, notes)
            except NoRecordsError as error:
                sheets[label] = error
        return _without_notes(sheets, "Set `sheet` to the one to read.")


def _without_notes(parts: Mapping[str, Part], fix: str) -> Records:
    """The sheets of a workbook or the files of an archive, joined. Those that hold no records are passed over."""
    tables = {label: part for label, part in parts.items() if isinstance(part, Records)}
    tables = {label: part for label, part in tables.items() if part.values.size} or tables
    for error in (part for part in parts.values() if isinstance(part, DataError)):
        if not tables or isinstance(error, OpenDateOrderError):
            raise error
    if not tables:
        raise DataError(f"It holds nothing that is visible. {fix}")
    main = max(tables.values(), key=lambda part: len(part.values)).values
    tables = {label: part for label, part in tables.items() if not _is_aside(part.values, main)}
    refuse_overlaps(named := _named_after(tables), list(tables), fix)
    records = join_records(named, list(tables))
    notes = [f"{label} was set aside, as it holds no records of the plant." for label in parts if label not in tables]
    return replace(records, notes=(*records.notes, *notes))


def _is_aside(values: pd.DataFrame, main: pd.DataFrame) -> bool:
    """A few rows of other things, from before the records: a list of revisions or of tags."""
    is_small = 0 < len(values) < min(10, len(main) / 4) and not set(values.columns) & set(main.columns)
    return is_small and values.index.asi8[-1] < main.index.asi8[0]


def _named_after(parts: Mapping[str, Records]) -> list[Records]:
    """Files with a time and a `Value` each, over the same period, are a tag each."""
    frames = [part.values for part in parts.values()]
    if not (frames[1:] and all(len(each) and each.shape[1] == 1 and is_value_name(each.columns[0]) for each in frames)):
        return list(parts.values())
    if max(np.median(each.index.asi8) for each in frames) > min(each.index.asi8[-1] for each in frames):
        return list(parts.values())
    return [replace(part, values=part.values.set_axis([Path(label).stem], axis=1)) for label, part in parts.items()]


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
