"""Forecasts from records as users hold them: one with a plan, or a backtest over many origins."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.layout import Layout
from ..data.missing_codes import mask_codes
from ..data.size_limits import check_size
from ..data.table import place_on_grid
from ..errors import DataError
from ..names import listing, match_names, suggest
from .model import Forecaster


class Forecast(NamedTuple):
    table: pd.DataFrame  # origin, time, tag, forecast, lower, upper
    notes: list[str]  # what a reader must know to trust it


def forecast(
    forecaster: Forecaster,
    records: pd.DataFrame,
    plan: pd.DataFrame | None = None,
    at: pd.Timestamp | None = None,
) -> Forecast:
    """From the last measured record, or the last grid time up to `at`. With no plan, planned tags hold.

    `records` and `plan` are indexed by sorted time, as the reader gives them.
    """
    layout = forecaster.layout
    records = _select(records, layout.columns, layout, "the records")
    origin = resolve_origin(layout, records, at)
    times = layout.grid.after(origin, layout.horizon)
    known = place_on_grid(records.iloc[: records.index.searchsorted(origin, side="right")], layout, origin)
    values = np.full((len(known) + len(times), len(layout.columns)), np.nan, order="F")
    values[: len(known)] = known.to_numpy()
    notes = _staleness(forecaster, values[: len(known)], known.index)
    if plan is not None and layout.planned:
        values[len(known) :, layout.planned_columns] = _planned_values(plan, layout, origin, times)
    elif layout.planned:
        notes.append(f"No plan was given, so these hold their last values: {listing(layout.planned)}.")
    table = pd.DataFrame(values, index=known.index.append(times), copy=False)
    return Forecast(forecaster.predict(table, np.array([len(known) - 1])), notes)


def backtest(
    forecaster: Forecaster, records: pd.DataFrame, origins: pd.DatetimeIndex, allow_fitted: bool = False
) -> Forecast:
    """A forecast from each origin, with the recorded controls as its plan."""
    layout, grid = forecaster.layout, forecaster.layout.grid
    records = _select(records, layout.columns, layout, "the records")
    if not len(origins):
        raise DataError("The list of origins is empty.")
    origins = grid.align(origins, "the origins").unique().sort_values()
    last = grid.ceil(records.index[-1])
    _check_origins(origins, records, last)
    check_size("The backtest", len(origins) * layout.horizon * len(layout.targets), 1, "Give fewer origins.")
    fitted = origins[origins < forecaster.fitted_until]
    if len(fitted) and not allow_fitted:
        raise DataError(
            f"The model was fitted on records up to {forecaster.fitted_until}, so it has seen the future of "
            f"{len(fitted)} origins, from {fitted[0]} on. Train with --until, or pass --allow-fitted."
        )

    end = grid.after(origins[-1], layout.horizon)[-1]
    table = place_on_grid(records.iloc[: records.index.searchsorted(end, side="right")], layout, end)
    rows = table.index.get_indexer(origins)
    if (rows < 0).any():
        raise DataError(
            f"These origins are not on the grid of {layout.step} steps through {table.index[0]}: "
            f"{listing(origins[rows < 0], 5)}."
        )
    notes = [f"{len(fitted)} origins lie in records that the model was fitted on."] if len(fitted) else []
    if layout.planned and end > last:
        notes.append(f"The records end at {last}; after that the planned tags hold their last values.")
    return Forecast(forecaster.predict(table, rows), notes)


def origins_since_fit(forecaster: Forecaster, records: pd.DataFrame, most: int) -> pd.DatetimeIndex:
    """Up to `most` evenly spread origins that the model has not seen past, with some record after them."""
    layout = forecaster.layout
    records = _select(records, layout.columns, layout, "the records")
    first = max(forecaster.fitted_until, layout.grid.ceil(records.index[0]))
    if (last := resolve_origin(layout, records)) <= first:
        return records.index[:0]
    times = pd.date_range(first, last, freq=layout.grid.offset, unit="us")[:-1]
    return times[np.unique(np.linspace(0, len(times) - 1, most).round().astype(int))]


def resolve_origin(layout: Layout, records: pd.DataFrame, at: pd.Timestamp | None = None) -> pd.Timestamp:
    """The last grid time up to `at`, or else that of the last measurement: rows of planned tags may follow it."""
    records = _select(records, layout.columns, layout, "the records")
    if at is not None:
        origin = layout.grid.floor(layout.grid.align(at, "the origin"))
        _check_origins(pd.DatetimeIndex([origin]), records, layout.grid.ceil(records.index[-1]))
        return origin
    measured = np.ones(len(layout.columns), dtype=bool)
    measured[layout.planned_columns] = False
    values = records.to_numpy()
    for row in range(len(values) - 1, -1, -1):
        if not np.isnan(values[row, measured]).all():
            return layout.grid.ceil(records.index[row])
    raise DataError("The records hold no measurements.")


def _select(records: pd.DataFrame, tags: tuple[str, ...], layout: Layout, what: str) -> pd.DataFrame:
    """The columns `tags`, in the model's spelling and time zone."""
    if not len(records):
        raise DataError(f"There are no rows in {what}.")
    if (present := records.columns.tolist()) != list(tags):
        found = match_names(tags, present)
        if missing := [tag for tag in tags if tag not in found]:
            raise DataError(
                f"The model needs tags that are not among the numeric columns of {what}: {listing(missing)}. "
                f"{suggest(missing[0], [name for name in present if name not in found.values()])} "
                "A tag that is out of service may be left blank."
            )
        records = records[[found[tag] for tag in tags]].set_axis(tags, axis=1)
    times = layout.grid.align(records.index, what)
    return records if times is records.index else records.set_axis(times)


def _check_origins(origins: pd.DatetimeIndex, records: pd.DataFrame, last: pd.Timestamp) -> None:
    if len(outside := origins[(origins < records.index[0]) | (origins > last)]):
        raise DataError(
            f"The records run from {records.index[0]} to {last}, so there is no forecast from {listing(outside, 5)}."
        )


def _planned_values(plan: pd.DataFrame, layout: Layout, origin: pd.Timestamp, times: pd.DatetimeIndex) -> np.ndarray:
    plan = mask_codes(_select(plan, layout.planned, layout, "the plan"), layout.codes)
    plan = plan.iloc[slice(*plan.index.searchsorted([origin, times[-1]], side="right"))]
    given = plan.to_numpy()
    values = given if plan.index.equals(times) else (layout.grid.place(plan) if len(plan) else plan).reindex(times).to_numpy()
    if (blank := np.isnan(values)).any():
        tags = [tag for tag, lacks in zip(layout.planned, blank.any(axis=0), strict=True) if lacks]
        raise DataError(
            f"The plan must cover every step from {times[0]} to {times[-1]}. "
            f"It lacks {listing(tags)} at {listing(times[blank.any(axis=1)], 5)}."
        )
    low, high = layout.limits[layout.planned_columns].T
    for row, column in np.argwhere((given < low) | (given > high)):
        raise DataError(
            f"The plan sets {layout.planned[column]} to {plan.iat[row, column]:g} at {plan.index[row]}, "
            f"outside its limits of {low[column]:g} to {high[column]:g}."
        )
    return values


def _staleness(forecaster: Forecaster, values: np.ndarray, times: pd.DatetimeIndex) -> list[str]:
    """Notes on targets that were not measured lately. One that never was has no level to start from."""
    layout, notes = forecaster.layout, []
    measured = ~np.isnan(forecaster.model.preprocessor.measurements(values, len(layout.targets)))
    for tag, column, delay in zip(layout.targets, measured.T, layout.delays, strict=False):
        rows = np.flatnonzero(column[: max(len(column) - delay, 0)])
        if not len(rows):
            notes.append(f"{tag} has no valid measurement in the records, so it starts from its training mean.")
        elif len(column) - 1 - rows[-1] > layout.horizon + delay:
            notes.append(f"{tag} was last measured at {times[rows[-1]]}, so its forecast is less sure than shown.")
    return notes
