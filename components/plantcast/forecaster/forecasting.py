"""Forecasts from records as users hold them: one with a plan, or a backtest over many origins."""

import pandas as pd

from ..data.size_limits import check_size
from ..data.table import place_on_grid
from ..errors import DataError
from ..names import listing
from .model import Forecaster
from .records import check_origins, select_tags
from .situation import Forecast, Situation


def forecast(
    forecaster: Forecaster,
    records: pd.DataFrame,
    plan: pd.DataFrame | None = None,
    at: pd.Timestamp | None = None,
) -> Forecast:
    """From the last record, or the last grid time up to `at`. With no plan, planned tags hold.

    `records` and `plan` are indexed by sorted time, as the reader gives them.
    """
    return Situation.of(forecaster, records, at).forecast(plan)


def backtest(
    forecaster: Forecaster, records: pd.DataFrame, origins: pd.DatetimeIndex, allow_fitted: bool = False
) -> Forecast:
    """A forecast from each origin, with the recorded controls as its plan."""
    layout, grid = forecaster.layout, forecaster.layout.grid
    records = select_tags(records, layout.columns, layout)
    if not len(origins):
        raise DataError("The list of origins is empty.")
    origins = grid.align(origins, "the origins").unique().sort_values()
    last = grid.ceil(records.index[-1])
    check_origins(origins, records, last)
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
