"""The served form of a forecast: frames of records and plan in, one frame of plain values out."""

import numpy as np
import pandas as pd

from ..data.layout import Layout, read_options
from ..data.reading import ReadOptions, parse_time, records_from_frame
from ..data.reading.records import SIZE_CURE
from ..data.size_limits import MAX_CELLS, check_size
from ..errors import DataError
from ..names import match_names
from .model import Forecaster
from .records import resolve_origin, tag_frame
from .situation import Forecast, Situation

_PLAIN_TYPES = {np.dtype(float), np.dtype(int)}


def read_frame(frame: pd.DataFrame, layout: Layout, options: ReadOptions) -> pd.DataFrame:
    """Numbers and blanks of the model's own tags, on sorted times, leave the reader nothing to interpret."""
    times, names = frame.index, frame.columns.tolist()
    if (
        isinstance(times, pd.DatetimeIndex)
        and times.is_monotonic_increasing
        and (times.tz or not options.timezone)
        and len(set(names) & set(layout.columns)) == len(names)
        and set(frame.dtypes.values) <= _PLAIN_TYPES
    ):
        check_size("The table", len(times), len(names), SIZE_CURE)
        values = np.asfortranarray(frame.to_numpy(float, copy=True))
        if values.size and not np.isinf(values).any():
            return tag_frame(values, times if times.unit == "us" else times.as_unit("us"), names)
    return records_from_frame(frame, options).values


def open_frames(
    forecaster: Forecaster,
    frame: pd.DataFrame,
    origin: str | None = None,
    plan: pd.DataFrame | None = None,
    most_cells: int = MAX_CELLS,
    with_controls: bool = True,
) -> tuple[Situation, pd.DataFrame | None]:
    """With no `plan`, the rows after the origin are the plan, which may set controls only if `with_controls`.

    `most_cells` holds for the records on their grid.
    """
    layout, options = forecaster.layout, read_options(forecaster.layout)
    records = read_frame(frame, layout, options)
    if len(records):
        first, last = records.index[[0, -1]]
        if (cells := (last - first) // layout.grid.length * len(layout.columns)) > most_cells:
            raise DataError(
                f"From {first} to {last} the records span {cells:,} cells of {layout.step} steps; the limit is "
                f"{most_cells:,}. Look for a stray date, or send only the last {forecaster.model.history:,} steps."
            )
    at, with_plan = parse_time(origin, options) if origin else None, with_controls and plan is None
    situation = Situation.of(forecaster, records, at, with_plan)
    if plan is not None:
        return situation, read_frame(plan, layout, options)
    ahead = _rows_ahead(layout, records, situation.origin)
    if with_plan and not at and ahead is not None and situation.origin != resolve_origin(layout, records):
        situation.notes.append(
            f"The rows after {situation.origin} were read as the plan. If they are past, set `origin`."
        )
    return situation, ahead


def forecast_frame(forecaster: Forecaster, frame: pd.DataFrame, origin: str | None = None) -> Forecast:
    situation, plan = open_frames(forecaster, frame, origin)
    table, notes = situation.forecast(plan)
    return Forecast(with_text_times(table), notes)


def with_text_times(table: pd.DataFrame) -> pd.DataFrame:
    times = {name: table[name] for name in ("origin", "time") if name in table}
    return table.assign(
        **{name: each.map({time: time.isoformat() for time in each.unique()}) for name, each in times.items()}
    )


def _rows_ahead(layout: Layout, records: pd.DataFrame, origin: pd.Timestamp) -> pd.DataFrame | None:
    """The planned tags that the later rows set; None if they set none."""
    later = records.iloc[layout.grid.align(records.index, "the records").searchsorted(origin, side="right") :]
    planned = later[list(match_names(layout.planned, later.columns).values())].dropna(axis=1, how="all")
    return planned if planned.size else None
