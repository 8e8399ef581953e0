"""Forecasts beside what was measured afterwards, on records that the model was not fitted on."""

from functools import cached_property

import numpy as np
import pandas as pd

from ..data.splits import stratified_sample
from ..data.table import place_on_grid
from ..errors import DataError
from ..forecaster.backtest import backtest
from ..forecaster.forecaster import Forecaster
from ..forecaster.records import select_tags
from .outcomes import Outcomes

MAX_ORIGINS = 500
_KEYS = ["origin", "time", "tag"]


class Backtester:
    """A model, and the area's present records on its grid."""

    def __init__(self, forecaster: Forecaster, records: pd.DataFrame) -> None:
        self.forecaster, self.schema, self.records = forecaster, forecaster.schema, records
        self.table = place_on_grid(select_tags(records, self.schema.columns, self.schema), self.schema)
        self.outcomes = Outcomes(self.table, forecaster.model.preprocessor)

    @cached_property
    def recorded(self) -> np.ndarray:
        """The rows that hold a measurement: not a shutdown, and not a plan written ahead."""
        if not len(rows := np.flatnonzero(self.schema.measured(self.table.to_numpy()))):
            raise DataError("The records hold no measurements.")
        return rows

    @property
    def latest(self) -> pd.Timestamp:
        return self.table.index[self.recorded[-1]]

    def origins_since(self, time: pd.Timestamp, limit: int = MAX_ORIGINS) -> pd.DatetimeIndex:
        """Origins from `time` on that the model was not fitted past, and that have a record after them."""
        first = self.table.index.searchsorted(max(time, self.forecaster.fitted_until))
        return self.table.index[stratified_sample(self.recorded[:-1][self.recorded[:-1] >= first], limit)]

    def backtest(self, origins: pd.DatetimeIndex) -> pd.DataFrame:
        """The scored forecasts."""
        return self.outcomes.score(backtest(self.forecaster, self.records, origins)[0])

    def add_as_champion(self, scored: pd.DataFrame) -> pd.DataFrame:
        """The scored rows from origins that this model was not fitted past, with its forecasts as `champion`."""
        first = max(self.forecaster.fitted_until, self.table.index[0])
        scored = scored[scored["origin"].between(first, self.latest)]
        if not len(scored):
            return scored
        own = self.backtest(pd.DatetimeIndex(scored["origin"].unique()))
        both = scored.merge(own[_KEYS].assign(champion=own["forecast"]), "left", _KEYS)
        if both["champion"].isna().all():
            raise DataError("The two models forecast no target in common.")
        return both
