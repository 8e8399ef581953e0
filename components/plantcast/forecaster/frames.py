"""The served form of a forecast: one frame of records and plan in, one frame of plain values out."""

import pandas as pd

from ..data.layout import Layout, read_options
from ..data.reading import parse_time, records_from_frame
from ..names import match_names
from .forecasting import Forecast, forecast, resolve_origin
from .model import Forecaster


def forecast_frame(
    forecaster: Forecaster, frame: pd.DataFrame, origin: str | None = None, plan: pd.DataFrame | None = None
) -> Forecast:
    """The origin is the last measured row unless given. With no `plan`, the rows after it are the plan."""
    layout, options = forecaster.layout, read_options(forecaster.layout)
    records = records_from_frame(frame, options).values
    at = resolve_origin(layout, records, parse_time(origin, options) if origin else None)
    planned = _rows_ahead(layout, records, at) if plan is None else records_from_frame(plan, options).values
    table, notes = forecast(forecaster, records, planned, at)
    texts = {
        name: table[name].map({time: time.isoformat() for time in table[name].unique()}) for name in ("origin", "time")
    }
    return Forecast(table.assign(**texts), notes)


def _rows_ahead(layout: Layout, records: pd.DataFrame, origin: pd.Timestamp) -> pd.DataFrame | None:
    """None if they set no planned tag."""
    later = records.iloc[layout.grid.align(records.index, "the records").searchsorted(origin, side="right") :]
    planned = later[list(match_names(layout.planned, later.columns).values())]
    return later if planned.notna().any(axis=None) else None
