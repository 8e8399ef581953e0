"""Cells that already have types: Parquet files, DataFrames, and the objects that sheets and databases give."""

import io
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd
import pyarrow as pa

from ...config import Reading
from ...errors import DataError
from ...utils.names import match_names
from ..size_limits import check_size
from .columns import tidy_name
from .records import SIZE_FIX, RawTable

_BATCH_CELLS = 1 << 22


def parquet_table(file: io.BufferedReader) -> RawTable:
    from pyarrow.parquet import ParquetFile

    parquet = ParquetFile(file, pre_buffer=False, buffer_size=1 << 16)
    names = [tidy_name(name) for name in parquet.schema_arrow.names]
    check_size("The table", parquet.metadata.num_rows, len(names) - 1, SIZE_FIX)
    batches = parquet.iter_batches(batch_size=_BATCH_CELLS // (len(names) + 1))
    return RawTable(names, (batch.columns for batch in batches))


def frame_table(frame: pd.DataFrame, options: Reading) -> RawTable:
    check_size("The table", len(frame), frame.shape[1] - 1, SIZE_FIX)
    names = [tidy_name(name) for name in frame.columns]
    columns = [_to_arrow(column) for _, column in frame.items()]
    time = "time" if len(options.time_columns) != 1 else options.time_columns[0]
    if not match_names([time], names) and (times := _times_in(frame.index, time)) is not None:
        names.append(time)
        columns.append(_to_arrow(times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times))
    return RawTable(names, [columns if options.decimal == "," else list(map(_if_plain, columns))])


def _times_in(index: pd.Index, time: str) -> pd.Index | None:
    """The level named as the time column, or else the whole index unless it only numbers the rows."""
    levels = [tidy_name(name) for name in index.names]
    if named := match_names([time], levels):
        return index.get_level_values(levels.index(named[time]))
    return None if len(levels) > 1 or pd.api.types.is_numeric_dtype(index) else index


def _if_plain(cells: pa.Array) -> pa.Array:
    """Text of plain numbers as numbers, which spares a served request the full rules."""
    with suppress(pa.ArrowInvalid):
        if cells.type in (pa.string(), pa.large_string()):
            return cells.cast(pa.float64())
    return cells


def _to_arrow(column: pd.Series | pd.Index) -> pa.Array:
    if column.dtype != object:
        with suppress(pa.ArrowException, OverflowError, TypeError):
            cells = pa.array(column.values if column.dtype == float else column, from_pandas=True)
            return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    return objects_to_arrow(column.astype(object).where(column.notna(), None).tolist())


def objects_to_arrow(cells: Sequence[object]) -> pa.Array:
    """Numbers as numbers and all else as text: Arrow would give mixed dates the type and zone of the first."""
    if all(issubclass(kind, Real | Decimal | None) for kind in set(map(type, cells))):
        try:
            return pa.array(np.array(cells, float), from_pandas=True)
        except (OverflowError, ValueError):
            raise DataError("A number is too large, or is no real number. Correct it, or leave it empty.") from None
    return pa.array([None if cell is None else _as_text(cell).encode(errors="replace") for cell in cells], pa.string())


def _as_text(cell: object) -> str:
    if isinstance(cell, timedelta) and cell <= timedelta(days=1):  # a time of day, to sheets and some databases
        return "24:00" if cell.days == 1 else str(cell)
    # An exponent keeps 1.234 from being taken for a thousand.
    return (str(int(cell)) if cell % 1 == 0 else f"{cell:.17e}") if isinstance(cell, float | Decimal) else str(cell)
