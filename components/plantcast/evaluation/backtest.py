"""Backtests: forecasts from many origins, beside what was measured afterwards."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..data.preprocessing import Preprocessor
from ..data.schema import TableSchema
from ..data.size_limits import check_size
from ..data.splits import stratified_sample
from ..data.stray_times import without_strays
from ..data.table import place_on_grid
from ..errors import ConfigError, DataError
from ..forecaster.distribution import ErrorDistribution
from ..forecaster.forecaster import Forecaster
from ..forecaster.records import check_origins, select_tags
from ..forecaster.status import NOT_RUNNING, OK
from ..forecaster.training_summary import TrainingSummary
from ..utils.names import listing

MAX_ORIGINS = 500
_KEYS = ["origin", "time", "tag"]


@dataclass(frozen=True)
class Outcomes:
    table: pd.DataFrame  # on the grid, with the schema's columns
    preprocessor: Preprocessor

    @property
    def schema(self) -> TableSchema:
        return self.preprocessor.schema

    @cached_property
    def actual(self) -> np.ndarray:
        """[rows, targets] in plant units, NaN where nothing valid was measured."""
        return self.preprocessor.measurements(self.table.to_numpy(), len(self.schema.targets))

    @cached_property
    def persistence(self) -> np.ndarray:
        """[rows, targets] in plant units."""
        return self.preprocessor.latest_measurements(self.table.to_numpy())

    def score(self, forecasts: pd.DataFrame) -> pd.DataFrame:
        """A forecast table with `step`, `persistence` and `actual`, which is NaN where nothing valid is measured."""
        schema, targets = self.schema, pd.Index(self.schema.targets)
        times = self.table.index.append(schema.grid.after(self.table.index[-1], schema.horizon))
        origin, time = (times.get_indexer(forecasts[name]) for name in ("origin", "time"))
        target = targets.get_indexer(forecasts["tag"])
        inside = (origin >= 0) & (time >= 0) & (target >= 0)
        if "status" in forecasts:  # what was said while the unit was down is no forecast of it
            inside &= ~forecasts["status"].isin(NOT_RUNNING).to_numpy()
        origin, time, target = origin[inside], time[inside], target[inside]
        actual, persistence = schema.in_plant_units(self.actual), schema.in_plant_units(self.persistence)
        actual = np.vstack([actual, np.full((schema.horizon, len(targets)), np.nan)])
        return forecasts[inside].assign(
            step=time - origin, actual=actual[time, target], persistence=persistence[origin, target]
        )


def backtest(
    forecaster: Forecaster,
    records: pd.DataFrame,
    origins: pd.DatetimeIndex,
    given: Collection[str],
    allow_fitted: bool = False,
) -> tuple[pd.DataFrame, list[str]]:
    """A forecast from each origin, with the recorded future of the `given` tags as its plan, and notes."""
    schema, grid = forecaster.schema, forecaster.schema.grid
    records = select_tags(records, schema.columns, schema)
    if not len(origins):
        raise DataError("The list of origins is empty.")
    origins = grid.align(origins, "the origins").unique().sort_values()
    last = grid.ceil(records.index[-1])
    check_origins(origins, records, last)
    check_size("The backtest", len(origins) * schema.steps * len(schema.targets), 1, "Give fewer origins.")
    fitted = origins[origins < forecaster.fitted_until]
    if len(fitted) and not allow_fitted:
        raise DataError(
            f"The model was fitted on records up to {forecaster.fitted_until}, so it has seen the future of "
            f"{len(fitted)} origins, from {fitted[0]} on. Train with `until=`, or pass `allow_fitted=True`."
        )

    end = grid.starting(origins[-1], schema.horizon + 1)[-1]
    table = place_on_grid(records.iloc[: records.index.searchsorted(end, side="right")], schema, end)
    rows = table.index.get_indexer(origins)
    if (rows < 0).any():
        raise DataError(
            f"These origins are not on the grid of {schema.step} steps through {table.index[0]}: "
            f"{listing(origins[rows < 0], 5)}."
        )
    notes = [f"{len(fitted)} origins lie in records that the model was fitted on."] if len(fitted) else []
    if given and end > last:
        notes.append(f"The records end at {last}; after that the planned tags hold their last values.")
    forecasts = forecaster.predict(forecaster.guard.screen(table), rows, given)
    counts = forecasts.groupby("status")["origin"].nunique().drop(OK, errors="ignore")
    if len(counts):
        notes.append(
            f"Origins whose status is not {OK}: {listing(f'{count} {word}' for word, count in counts.items())}."
        )
    return forecasts, notes


def stored_test_forecasts(forecaster: Forecaster, summary: TrainingSummary, no_plan: bool) -> pd.DataFrame:
    """The scored forecasts of the model before its refit, with the columns for the present spec and quantiles."""
    stored, source = summary.test_forecasts, "no_plan" if no_plan and forecaster.schema.planned else "forecast"
    if source not in stored:
        raise ConfigError("This model stores no test forecasts without a plan. Give `origins=`, or wait for records.")
    if source == "no_plan":
        stored = stored.assign(forecast=stored["no_plan"], lower=stored["no_plan_lower"], upper=stored["no_plan_upper"])
    state = summary.test_distributions.get(source)
    distribution = ErrorDistribution.from_state(state) if state else forecaster.variants[0].intervals.distribution
    return forecaster.with_probabilities(stored, distribution)


class Backtester:
    """A model, and the area's present records on its grid."""

    def __init__(self, forecaster: Forecaster, records: pd.DataFrame) -> None:
        self.forecaster, self.schema = forecaster, forecaster.schema
        records = select_tags(records, self.schema.columns, self.schema)
        self.records, self.notes = without_strays(records, self.schema.grid, self.schema.horizon)
        self.table = place_on_grid(self.records, self.schema)
        self.screened = forecaster.guard.screen(self.table)
        self.outcomes = Outcomes(self.screened.measurements, forecaster.model.preprocessor)

    @cached_property
    def recorded(self) -> np.ndarray:
        """The rows that hold a measurement: not a shutdown, and not a plan written ahead."""
        if not len(rows := np.flatnonzero(self.schema.measured(self.table.to_numpy()))):
            raise DataError("The records hold no measurements.")
        return rows

    @property
    def latest(self) -> pd.Timestamp:
        return self.table.index[self.recorded[-1]]

    def origins_since(self, time: pd.Timestamp, limit: int = MAX_ORIGINS, scored: bool = True) -> pd.DatetimeIndex:
        """Origins from `time` on that the model was not fitted past, and that have a record after them."""
        first = self.table.index.searchsorted(max(time, self.forecaster.fitted_until))
        rows = self.recorded[:-1][self.recorded[:-1] >= first]
        if scored and not self.schema.horizon:  # an estimate can be scored only where a sample was taken
            rows = first + 1 + np.flatnonzero(~np.isnan(self.outcomes.actual[first + 1 :]).all(axis=1))
        return self.table.index[stratified_sample(rows, limit)]

    @cached_property
    def exogenous(self) -> list[str]:
        """The planned tags whose recorded future a fair score may use. A model of format 1 does not say which."""
        feedback = tuple(tag for tag, stats in self.forecaster.controls.items() if stats.feedback)
        if self.schema.controls and self.forecaster.responses is None:
            from ..identification.feedback import find_feedback  # SciPy's statistics are slow to import

            feedback = find_feedback(self.table, self.outcomes.preprocessor)[1]
        return [tag for tag in self.schema.planned if tag not in feedback]

    def backtest(self, origins: pd.DatetimeIndex, given: Collection[str] | None = None) -> pd.DataFrame:
        """The scored forecasts. By default they are given the exogenous tags."""
        given = self.exogenous if given is None else given
        return self.outcomes.score(backtest(self.forecaster, self.records, origins, given)[0])

    def add_as_champion(self, scored: pd.DataFrame, withheld: Collection[str]) -> pd.DataFrame:
        """The scored rows from origins that this model was not fitted past, with its forecasts as `champion`.

        It is not given the tags that were `withheld` from the other model.
        """
        first = max(self.forecaster.fitted_until, self.table.index[0])
        scored = scored[scored["origin"].between(first, self.latest)]
        if not len(scored):
            return scored
        own = self.backtest(pd.DatetimeIndex(scored["origin"].unique()), set(self.exogenous) - set(withheld))
        both = scored.merge(own[_KEYS].assign(champion=own["forecast"]), "left", _KEYS)
        if both["champion"].isna().all():
            raise DataError("The two models forecast no target in common.")
        return both
