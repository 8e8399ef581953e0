"""From a request's body to the situation that it describes."""

import tempfile
from pathlib import Path
from typing import TypeVar

import pandas as pd
from pydantic import ValidationError

from ..data.layout import read_options
from ..data.reading import read_records, records_from_frame
from ..data.size_limits import check_size
from ..errors import DataError
from ..forecaster.frames import open_frames
from ..forecaster.model import Forecaster
from ..forecaster.situation import Situation
from .messages import ForecastRequest, RecordsRequest, Table

Parsed = TypeVar("Parsed", bound=RecordsRequest)
Opened = tuple[Situation, pd.DataFrame | None]

_MOST_CELLS = 20_000_000  # rows that each name other tags would otherwise multiply a small body


def parse_json(form: type[Parsed], body: bytes) -> Parsed:
    try:
        return form.model_validate_json(body)
    except ValidationError as error:
        problem = error.errors()[0]
        where = problem["loc"][0] if problem["loc"] else "The body"
        hint = ' Send {"records": {"COLUMN": [values], ...}} or {"records": [{"COLUMN": value, ...}, ...]}.'
        cause = problem["msg"].removeprefix("Value error, ").rstrip(".")
        raise DataError(f"{where}: {cause}.{hint * (where in ('The body', 'records'))}") from None


def open_json(forecaster: Forecaster, request: RecordsRequest, origin: str | None, plan: Table | None = None) -> Opened:
    planned = None if plan is None else _frame(plan, "plan")
    records, with_controls = _frame(request.records, "records"), isinstance(request, ForecastRequest)
    return open_frames(forecaster, records, request.origin or origin, planned, _MOST_CELLS, with_controls)


def open_csv(forecaster: Forecaster, body: bytes, origin: str | None) -> Opened:
    # The reader would also unpack archives, which could hold far more than the body limit.
    if b"\0" in body:
        raise DataError("The body is not plain text. Send uncompressed CSV in UTF-8.")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "records.csv")).write_bytes(body)
        try:
            records = read_records(path, read_options(forecaster.layout)).values
        except DataError as error:
            raise DataError(str(error).replace(str(path), "The body")) from None
    return open_frames(forecaster, records, origin, None, _MOST_CELLS)


def read_plan(forecaster: Forecaster, table: Table, name: str) -> pd.DataFrame:
    return records_from_frame(_frame(table, name), read_options(forecaster.layout)).values


def _frame(table: Table, what: str) -> pd.DataFrame:
    if isinstance(table, dict):
        if len(lengths := {len(column) for column in table.values()}) > 1:
            raise DataError(f"The columns of `{what}` must be equally long, not {min(lengths)} to {max(lengths)}.")
        rows, columns = max(lengths, default=0), len(table)
    else:
        rows, columns = len(table), len(set().union(*table))
    check_size(f"`{what}`", rows, columns - 1, "Send less.")
    if not 0 < rows * columns <= _MOST_CELLS:
        raise DataError(f"`{what}` has {rows * columns:,} cells; send 1 to {_MOST_CELLS:,}.")
    return pd.DataFrame(table)
