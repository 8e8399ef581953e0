"""Tables whose columns already have types: Parquet files and DataFrames."""

import io
from contextlib import suppress

import pandas as pd
import pyarrow as pa

from ...names import match_names
from ..size_limits import check_size
from .columns import find_time, tidy_name
from .records import SIZE_CURE, RawTable, ReadOptions

_BATCH_CELLS = 1 << 22


def parquet_table(file: io.BufferedReader) -> RawTable:
    from pyarrow.parquet import ParquetFile

    parquet = ParquetFile(file, pre_buffer=False, buffer_size=1 << 16)
    names = [tidy_name(name) for name in parquet.schema_arrow.names]
    check_size("The table", parquet.metadata.num_rows, len(names) - 1, SIZE_CURE)
    batches = parquet.iter_batches(batch_size=_BATCH_CELLS // (len(names) + 1))
    return RawTable(names, (batch.columns for batch in batches))


def frame_table(frame: pd.DataFrame, options: ReadOptions) -> RawTable:
    check_size("The table", len(frame), frame.shape[1] - 1, SIZE_CURE)
    names = [tidy_name(name) for name in frame.columns]
    columns = [_to_arrow(column) for _, column in frame.items()]
    if not match_names([options.time], names) and (times := _times_in(frame.index, options.time)) is not None:
        names.append(options.time)
        columns.append(_to_arrow(times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times))
    if options.decimal != ",":
        time = find_time(names, options.time)
        columns = [cells if position == time else _if_plain(cells) for position, cells in enumerate(columns)]
    return RawTable(names, [columns])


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
    try:
        # Among datetime objects Arrow would give naive ones the zone of the first.
        if column.dtype != object or pd.api.types.infer_dtype(column) != "datetime":
            cells = pa.array(column.values if column.dtype == float else column, from_pandas=True)
            return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    # Mixed objects go as text. An exponent keeps 1.234 from being taken for a thousand.
    texts = [f"{cell:.17e}" if isinstance(cell, float) else str(cell) for cell in column]
    return pa.array(texts, pa.string(), mask=pd.array(pd.isna(column), bool).to_numpy())
