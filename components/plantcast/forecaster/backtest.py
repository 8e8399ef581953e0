"""Forecasts from many origins in the records."""

import pandas as pd

from ..data.size_limits import check_size
from ..data.table import place_on_grid
from ..errors import DataError
from ..utils.names import listing
from .forecaster import Forecaster
from .records import check_origins, select_tags


def backtest(
    forecaster: Forecaster, records: pd.DataFrame, origins: pd.DatetimeIndex, allow_fitted: bool = False
) -> tuple[pd.DataFrame, list[str]]:
    """A forecast from each origin, with the recorded controls as its plan, and notes."""
    schema, grid = forecaster.schema, forecaster.schema.grid
    records = select_tags(records, schema.columns, schema)
    if not len(origins):
        raise DataError("The list of origins is empty.")
    origins = grid.align(origins, "the origins").unique().sort_values()
    last = grid.ceil(records.index[-1])
    check_origins(origins, records, last)
    check_size("The backtest", len(origins) * schema.horizon * len(schema.targets), 1, "Give fewer origins.")
    fitted = origins[origins < forecaster.fitted_until]
    if len(fitted) and not allow_fitted:
        raise DataError(
            f"The model was fitted on records up to {forecaster.fitted_until}, so it has seen the future of "
            f"{len(fitted)} origins, from {fitted[0]} on. Train with `until=`, or pass `allow_fitted=True`."
        )

    end = grid.after(origins[-1], schema.horizon)[-1]
    table = place_on_grid(records.iloc[: records.index.searchsorted(end, side="right")], schema, end)
    rows = table.index.get_indexer(origins)
    if (rows < 0).any():
        raise DataError(
            f"These origins are not on the grid of {schema.step} steps through {table.index[0]}: "
            f"{listing(origins[rows < 0], 5)}."
        )
    notes = [f"{len(fitted)} origins lie in records that the model was fitted on."] if len(fitted) else []
    if schema.planned and end > last:
        notes.append(f"The records end at {last}; after that the planned tags hold their last values.")
    return forecaster.predict(table, rows), notes
