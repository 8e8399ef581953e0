"""Forecasts beside what was measured afterwards, on records that the model was not fitted on."""

from functools import cached_property

import numpy as np
import pandas as pd

from ..data.splits import spread_out
from ..data.table import place_on_grid
from ..errors import DataError
from ..forecaster.forecasting import backtest
from ..forecaster.model import Forecaster
from ..forecaster.records import select_tags

MOST_ORIGINS = 500
_KEYS = ["origin", "time", "tag"]


class Hindsight:
    """A model, and the area's present records on its grid."""

    def __init__(self, forecaster: Forecaster, records: pd.DataFrame) -> None:
        self.forecaster, self.layout, self.preprocessor = forecaster, forecaster.layout, forecaster.model.preprocessor
        self.records = records
        self.table = place_on_grid(select_tags(records, self.layout.columns, self.layout), self.layout)

    @cached_property
    def recorded(self) -> np.ndarray:
        """The rows that hold a measurement: not a shutdown, and not a plan written ahead."""
        if not len(rows := np.flatnonzero(self.layout.measured(self.table.to_numpy()))):
            raise DataError("The records hold no measurements.")
        return rows

    @property
    def latest(self) -> pd.Timestamp:
        return self.table.index[self.recorded[-1]]

    def origins_since(self, time: pd.Timestamp, most: int = MOST_ORIGINS) -> pd.DatetimeIndex:
        """Origins from `time` on that the model has not seen past, and that have a record after them."""
        first = self.table.index.searchsorted(max(time, self.forecaster.fitted_until))
        return self.table.index[spread_out(self.recorded[:-1][self.recorded[:-1] >= first], most)]

    def backtest(self, origins: pd.DatetimeIndex) -> pd.DataFrame:
        return backtest(self.forecaster, self.records, origins).table

    def with_outcomes(self, forecasts: pd.DataFrame) -> pd.DataFrame:
        """A forecast file's rows as a judged table. `actual` is NaN where nothing valid is measured yet."""
        values, targets = self.table.to_numpy(), pd.Index(self.layout.targets)
        times = self.table.index.append(self.layout.grid.after(self.table.index[-1], self.layout.horizon))
        origin, time = (times.get_indexer(forecasts[name]) for name in ("origin", "time"))
        target = targets.get_indexer(forecasts["tag"])
        inside = (origin >= 0) & (time >= 0) & (target >= 0)
        origin, time, target = origin[inside], time[inside], target[inside]
        ahead = np.full((self.layout.horizon, len(targets)), np.nan)
        return forecasts[inside].assign(
            step=time - origin,
            actual=np.vstack([self.preprocessor.measurements(values, len(targets)), ahead])[time, target],
            persistence=self.preprocessor.latest_measurements(values)[origin, target],
        )

    def as_champion_beside(self, judged: pd.DataFrame) -> pd.DataFrame:
        """The judged rows from origins that this model has not seen past, with its forecasts as `champion`."""
        first = max(self.forecaster.fitted_until, self.table.index[0])
        judged = judged[judged["origin"].between(first, self.latest)]
        if not len(judged):
            return judged
        own = self.backtest(pd.DatetimeIndex(judged["origin"].unique()))
        both = judged.merge(own[_KEYS].assign(champion=own["forecast"]), "left", _KEYS)
        if both["champion"].isna().all():
            raise DataError("The two models forecast no target in common.")
        return both
