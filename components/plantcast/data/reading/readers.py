"""The ways in: a file of records, a DataFrame, a list of times, one time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa

from ...errors import DataError
from ..size_limits import check_size
from .assembly import assemble
from .delimited import delimited_table
from .files import is_parquet, opened, text_blocks
from .records import ReadOptions, Records
from .times import parse_stamps, unreadable_time
from .typed import frame_table, parquet_table
from .zones import to_index


def read_records(path: Path, options: ReadOptions) -> Records:
    """Read delimited text (plain or gzipped) or Parquet, told apart by content."""
    notes: list[str] = []
    with _naming(path), opened(path) as file:
        table = parquet_table(file) if is_parquet(file) else delimited_table(file, options, notes)
        return assemble(table, options, notes)


def records_from_frame(frame: pd.DataFrame, options: ReadOptions) -> Records:
    """Read a DataFrame by the rules for files. The time may be a column or the index."""
    return assemble(frame_table(frame, options), options, [])


def read_times(path: Path, options: ReadOptions) -> pd.DatetimeIndex:
    """Read one time a line, in file order, passing over titles, empty lines and # comments."""
    lines: list[str] = []
    with _naming(path), opened(path) as file:
        for block in text_blocks(file, []):
            lines += block.splitlines()
            check_size("The part read so far", len(lines), 1, "List fewer times.")
        texts = [text for line in lines if (text := line.partition("#")[0].strip("\"',;|\t \xa0"))]
        stamps = parse_stamps(pa.array(texts, pa.string()), options.day_first)
        unread = pd.isna(stamps.clock)
        titles = next((row for row, text in enumerate(texts) if text[0].isdigit() or not unread[row]), None)
        if titles is None:
            raise DataError("It holds no times. Write one a line, such as 2024-01-31 08:00.")
        return _every_time(texts[titles:], options)


def parse_time(text: str, options: ReadOptions) -> pd.Timestamp:
    """Read one typed time."""
    # With no neighbours to place it, a time in the repeated autumn hour needs its offset.
    first, second = _every_time([text, text], options)
    if first != second:
        raise DataError(f"'{text}' occurs twice in {options.timezone}. Write '{first}' or '{second}'.")
    return first


def _every_time(texts: list[str], options: ReadOptions) -> pd.DatetimeIndex:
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
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise DataError(f"{path}: {error}") from error
