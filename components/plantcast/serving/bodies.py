"""Translating a request's body into a call of the model, and its result into a response's body."""

import tempfile
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from pydantic import ValidationError

from ..app.model import Model
from ..control.recommend import RecommendOptions
from ..data.reading import Records, read_records, records_from_frame
from ..data.size_limits import check_size
from ..errors import DataError
from ..forecaster.forecaster import with_text_times
from .schemas import ForecastRequest, RecommendRequest, RecordsRequest, Table, WhatIfRequest

Parsed = TypeVar("Parsed", bound=RecordsRequest)

JSON, CSV = "application/json", "text/csv"
_MAX_CELLS = 20_000_000  # rows that each name other tags would otherwise multiply a small body


def forecast(
    model: Model, media: str, body: bytes, origin: str | None, hold: bool, extrapolate: bool
) -> dict[str, Any]:
    if media == CSV:
        records, plan = _csv_records(model, body), None
    else:
        request, records, origin = _parse(ForecastRequest, model, body, origin)
        plan = None if request.plan is None else _frame(request.plan, "plan")
        hold, extrapolate = hold or request.hold, extrapolate or request.extrapolate
    table, notes = model.forecast(
        plan, at=origin, records=records, plan_in_records=True, hold=hold, extrapolate=extrapolate
    )
    return {"notes": notes, "forecast": _rows(table)}


def what_if(model: Model, media: str, body: bytes, origin: str | None) -> dict[str, Any]:
    request, records, origin = _parse(WhatIfRequest, model, body, origin)
    plans = {name: plan if isinstance(plan, str) else _frame(plan, name) for name, plan in request.plans.items()}
    comparison = model.what_if(plans, at=origin, records=records, extrapolate=request.extrapolate)
    return {"notes": comparison.notes, "forecasts": _rows(comparison.forecasts)}


def recommend(model: Model, media: str, body: bytes, origin: str | None) -> dict[str, Any]:
    request, records, origin = _parse(RecommendRequest, model, body, origin)
    known = None if request.known is None else _frame(request.known, "known")
    options = request.model_dump(include=set(RecommendOptions.model_fields))
    result = model.recommend(known=known, at=origin, records=records, plan_in_records=True, **options)
    tables = {"plan": _rows(result.plan.reset_index()), "forecasts": _rows(result.comparison.forecasts)}
    return {"notes": result.notes, "met": result.met, "chance": result.chance, "off_spec": result.off_spec, **tables}


def responses(model: Model) -> dict[str, Any]:
    found = model.responses()
    return {"notes": found.notes, "responses": _rows(found.table), "curves": _rows(found.curves)}


def _parse(form: type[Parsed], model: Model, body: bytes, origin: str | None) -> tuple[Parsed, Records, str | None]:
    try:
        request = form.model_validate_json(body)
    except ValidationError as error:
        problem = error.errors()[0]
        where = problem["loc"][0] if problem["loc"] else "The body"
        hint = ' Send {"records": {"COLUMN": [values], ...}} or {"records": [{"COLUMN": value, ...}, ...]}.'
        cause = problem["msg"].removeprefix("Value error, ").rstrip(".")
        raise DataError(f"{where}: {cause}.{hint * (where in ('The body', 'records'))}") from None
    records = records_from_frame(_frame(request.records, "records"), model.schema.request_reading)
    return request, _within_limit(model, records), request.origin or origin


def _csv_records(model: Model, body: bytes) -> Records:
    # The reader would also unpack archives, which could hold far more than the body limit.
    if b"\0" in body:
        raise DataError("The body is not plain text. Send uncompressed CSV in UTF-8.")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "records.csv")).write_bytes(body)
        try:
            return _within_limit(model, read_records(path, model.schema.request_reading))
        except DataError as error:
            raise DataError(str(error).replace(str(path), "The body")) from None


def _within_limit(model: Model, records: Records) -> Records:
    schema, times = model.schema, records.values.index
    if len(times) and (cells := (times[-1] - times[0]) // schema.grid.length * len(schema.columns)) > _MAX_CELLS:
        raise DataError(
            f"From {times[0]} to {times[-1]} the records span {cells:,} cells of {schema.step} steps; the limit is "
            f"{_MAX_CELLS:,}. Look for a stray date, or send only the last {model.forecaster.history:,} steps."
        )
    return records


def _frame(table: Table, what: str) -> pd.DataFrame:
    if isinstance(table, dict):
        if len(lengths := {len(column) for column in table.values()}) > 1:
            raise DataError(f"The columns of `{what}` must be equally long, not {min(lengths)} to {max(lengths)}.")
        rows, columns = max(lengths, default=0), len(table)
    else:
        rows, columns = len(table), len(set().union(*table))
    check_size(f"`{what}`", rows, columns - 1, "Send less.")
    if not 0 < rows * columns <= _MAX_CELLS:
        raise DataError(f"`{what}` has {rows * columns:,} cells; send 1 to {_MAX_CELLS:,}.")
    return pd.DataFrame(table)


def _rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    columns = {
        name: (column.astype(object).where(column.notna(), None) if column.hasnans else column).tolist()
        for name, column in with_text_times(table).items()
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
