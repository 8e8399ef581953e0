"""From a request's body to its forecast."""

import tempfile
from pathlib import Path

import pandas as pd
from pydantic import ValidationError

from ..data.layout import read_options
from ..data.reading import read_records
from ..data.size_limits import check_size
from ..errors import DataError
from ..forecaster.forecasting import Forecast
from ..forecaster.frames import forecast_frame
from ..forecaster.model import Forecaster
from .messages import ForecastRequest, Table

_MOST_CELLS = 20_000_000  # rows that each name other tags would otherwise multiply a small body


def forecast_json(forecaster: Forecaster, body: bytes, origin: str | None) -> Forecast:
    try:
        request = ForecastRequest.model_validate_json(body)
    except ValidationError as error:
        problem = error.errors()[0]
        where = problem["loc"][0] if problem["loc"] else "The body"
        raise DataError(
            f"{where}: {problem['msg'].removeprefix('Value error, ').rstrip('.')}. "
            'Send {"records": {"COLUMN": [values], ...}} or {"records": [{"COLUMN": value, ...}, ...]}.'
        ) from None
    plan = None if request.plan is None else _frame(request.plan, "plan")
    return forecast_frame(forecaster, _frame(request.records, "records"), request.origin or origin, plan)


def forecast_csv(forecaster: Forecaster, body: bytes, origin: str | None) -> Forecast:
    # The reader would also unpack archives, which could hold far more than the body limit.
    if b"\0" in body:
        raise DataError("The body is not plain text. Send uncompressed CSV in UTF-8.")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "records.csv")).write_bytes(body)
        try:
            records = read_records(path, read_options(forecaster.layout)).values
        except DataError as error:
            raise DataError(str(error).replace(str(path), "The body")) from None
    return forecast_frame(forecaster, records, origin)


READERS = {"application/json": forecast_json, "text/csv": forecast_csv}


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
