"""The served form of a forecast: one frame of records and plan in, one frame of plain values out."""

import pandas as pd

from ..data.layout import read_options
from ..data.reading import parse_time, records_from_frame
from ..names import match_names
from .forecasting import Forecast, forecast, resolve_origin
from .model import Forecaster


def forecast_frame(forecaster: Forecaster, frame: pd.DataFrame, origin: str | None = None) -> Forecast:
    """Rows after the origin are the plan. The origin is the last measured row unless given."""
    layout, options = forecaster.layout, read_options(forecaster.layout)
    records = records_from_frame(frame, options).values
    at = resolve_origin(layout, records, parse_time(origin, options) if origin else None)
    later = records.iloc[layout.grid.align(records.index, "the records").searchsorted(at, side="right") :]
    planned = later[list(match_names(layout.planned, later.columns).values())]
    table, notes = forecast(forecaster, records, later if planned.notna().any(axis=None) else None, at)
    texts = {
        name: table[name].map({time: time.isoformat() for time in table[name].unique()}) for name in ("origin", "time")
    }
    return Forecast(table.assign(**texts), notes)
