"""An area at one origin, from which any number of plans can be forecast."""

from functools import cached_property

import numpy as np
import pandas as pd

from ..data.table import place_on_grid
from ..data.text_tags import with_indicators
from ..errors import ConfigError, DataError
from ..utils.names import listing, match_names
from .forecaster import Forecaster, Variant, guarded_table, with_status
from .guarding import GuardedForecast, guard_forecast
from .intervals import PointForecast
from .plan_checks import PlanChecks, given_tags
from .records import planned_values, resolve_origin, select_tags
from .status import OK, Condition, most_serious

_RUN_UP = 256  # rows, for the guard to know each tag's last good value


class ForecastContext:
    """`history` is the grid table up to the origin.

    Plans are arrays [horizon, planned] in plant units. A tag that is not given is NaN, and is run as usual.
    """

    def __init__(self, forecaster: Forecaster, history: pd.DataFrame) -> None:
        self.forecaster, self.schema, self.origin = forecaster, forecaster.schema, history.index[-1]
        self._from_origin = self.schema.grid.starting(self.origin, self.schema.horizon + 1)
        self.times, self._preprocessor = self._from_origin[-self.schema.steps :], forecaster.model.preprocessor
        # Earlier rows are judged only if a tag's last good value has to come from them.
        for first in (max(len(history) - forecaster.history - _RUN_UP, 0), 0):
            screened = forecaster.guard.screen(history, first)
            self.condition = Condition(forecaster.guard, screened, np.array([len(history) - 1]), forecaster.watched)
            if not first or self.condition.good_rows.min() >= first:
                break
        self.history, self._values = screened.inputs, screened.inputs.to_numpy()
        self._first = max(len(history) - forecaster.history, 0)
        self.data = self._preprocessor.prepare(self.history, self._first, self.schema.horizon)
        self._origins = np.array([len(history) - 1 - self._first])
        self.status, self.notes = OK, list(dict.fromkeys(self.condition.notes()))
        self.notes_on_age: list[str] = []
        if self.origin < (until := forecaster.fitted_until):
            self.notes.append(f"The model was fitted on records up to {until}, which is after this origin.")

    def add_note(self, note: str, status: str = OK) -> None:
        self.status = most_serious(self.status, status)
        self.notes += [note] * (note not in self.notes)

    @classmethod
    def of(
        cls, forecaster: Forecaster, records: pd.DataFrame, at: pd.Timestamp | None = None, with_plan: bool = False
    ) -> "ForecastContext":
        """At the last record, or the last grid time up to `at`. `records` are as the reader gives them."""
        schema = forecaster.schema
        records = select_tags(records, schema.columns, schema)
        origin = resolve_origin(schema, records, at, with_plan)
        if records.index[-1] > origin:
            records = records.iloc[: records.index.searchsorted(origin, side="right")]
        return cls(forecaster, place_on_grid(records, schema, origin))

    @cached_property
    def hold_plan(self) -> np.ndarray:
        """The plan that keeps each planned tag at its last valid value."""
        columns, statistics = self.schema.planned_columns, self._preprocessor.statistics
        last = statistics.center[columns].copy()
        for place, values in enumerate(self._preprocessor.measurements(self._values, columns.stop).T[columns]):
            if len(rows := np.flatnonzero(~np.isnan(values))):
                last[place] = values[rows[-1]]
        return np.tile(last, (len(self.times), 1))

    @cached_property
    def checks(self) -> PlanChecks:
        return PlanChecks(self.forecaster, self.history, self.hold_plan[0])

    def read_plan(self, plan: pd.DataFrame | None, partial: bool = False) -> np.ndarray:
        """Unless `partial`, it has every planned tag, or just the controls, as a recommended plan has, or the rest."""
        schema, values = self.schema, np.full(self.hold_plan.shape, np.nan)
        if plan is not None and not schema.horizon:
            raise ConfigError("A soft sensor estimates the present, so it takes no plan. Leave that out.")
        if plan is None or not schema.planned:
            return values
        plan = with_indicators(plan, schema.words, strict=True)
        tags, given = schema.planned, match_names(schema.planned, plan.columns.tolist())
        # A column that matches no tag may be a misspelt one, so then nothing may be left out.
        if given and len(given) == plan.shape[1] and (partial or tuple(given) in (schema.controls, schema.known)):
            tags = tuple(given)
        elif given and len(given) == plan.shape[1] and len(given) < len(tags):
            raise DataError(
                f"The plan lacks {listing(tag for tag in tags if tag not in given)}. Give all the controls or none, "
                "and all the known tags or none, or pass `hold=True` to hold the rest."
            )
        columns = [schema.planned.index(tag) for tag in tags]
        values[:, columns] = planned_values(plan, tags, schema, self.origin, self.times)
        return values

    def filled(self, plan: np.ndarray) -> np.ndarray:
        """With the tags that it does not give at their last values."""
        return np.where(np.isnan(plan), self.hold_plan, plan)

    def variant(self, plan: np.ndarray) -> Variant:
        return self.forecaster.variant(given_tags(self.schema, plan))

    def predict(self, plan: np.ndarray) -> PointForecast:
        data = self._preprocessor.with_plan(self.data, self._values, self.filled(plan))
        return self.variant(plan).model.predict(data, self._origins)

    def guarded(self, plan: np.ndarray) -> GuardedForecast:
        data = self._preprocessor.with_plan(self.data, self._values, self.filled(plan))
        model, intervals = self.variant(plan)
        return guard_forecast(model, intervals, self.condition, data, self._first, model.predict(data, self._origins))

    def table(self, plan: np.ndarray) -> pd.DataFrame:
        guarded = self.guarded(plan)
        for target, row in enumerate(guarded.unconfirmed_rows[0]):
            if row >= 0:
                tag, value = self.schema.targets[target], self.schema.in_plant_units(self._values[row])[target]
                self.add_note(
                    f"{tag} jumped to {value:g} at {self.history.index[row]}, which is not confirmed yet. "
                    "The interval covers both levels."
                )
        status = most_serious(self.status, "extrapolated" if self.checks.extrapolates(plan) else OK)
        table = with_status(guarded_table(self.schema, self._from_origin, np.array([0]), guarded), status)
        return self.forecaster.with_probabilities(table, self.variant(plan).intervals.distribution)

    def forecast(
        self, plan: pd.DataFrame | None = None, hold: bool = False, extrapolate: bool = False
    ) -> tuple[pd.DataFrame, list[str]]:
        """With `hold`, the tags that the plan leaves out keep their last values."""
        values = self.read_plan(plan, partial=hold)
        if hold and self.schema.planned and not np.isnan(values).any():
            raise ConfigError("The plan sets every planned tag, so `hold=True` has none to hold. Give one of the two.")
        notes = self.checks.notes_on_left_out(values, hold) + self.checks.check_range(values, "the plan", extrapolate)
        self.checks.check_usual(values := self.filled(values) if hold else values)
        notes += self.checks.notes_on_unidentifiable(values)
        return self.table(values), self.notes + notes + self.notes_on_age

    def check_enough(self) -> None:
        """Refuse if no target has had a good reading for far longer than the model is used to, or forecasts ahead."""
        count, condition = len(self.schema.targets), self.condition
        longest = np.fmax(5 * self.forecaster.guard.sensors["usual_gap"][:count], max(4 * self.schema.horizon, 48))
        is_lost = (condition.good_rows[0, :count] < 0) | (condition.ages[0, :count] > longest)
        has_run = not condition.screened.states[-int(min(longest.max(), len(self.history))) :].any()
        # A soft sensor can do without the lab for as long as it has other tags.
        has_tags = not self.schema.horizon and not condition.is_missing[0, count:].all()
        if (
            is_lost.all()
            and not has_tags
            and has_run
            and (len(self.history) > longest.max() or condition.doubtful_rows.max() >= 0)
        ):
            raise DataError(" ".join(["Too much is missing to forecast from these records.", *condition.notes()]))

    def check_trusted(self) -> None:
        if doubts := dict.fromkeys(self.condition.notes(present_only=True)):
            raise DataError(" ".join(["No plan is recommended from records that cannot be trusted.", *doubts]))

    def plan_in(self, records: pd.DataFrame) -> pd.DataFrame | None:
        """The planned tags that the rows after the origin set; None if they set none."""
        later = records[self.schema.grid.align(records.index, "the records") > self.origin]
        tags = [self.schema.indicators.get(tag, tag) for tag in self.schema.planned]
        planned = later[list(match_names(dict.fromkeys(tags), later.columns).values())].dropna(axis=1, how="all")
        return planned if planned.size else None

    @property
    def recent(self) -> pd.DataFrame:
        """The rows of the history that a plot shows."""
        samples = 8 * self.forecaster.guard.sensors["usual_gap"][: len(self.schema.targets)].max()
        return self.history.iloc[-int(np.fmax(max(3 * self.schema.horizon, 30), min(samples, 1000))) :]

    @cached_property
    def measured(self) -> np.ndarray:
        """[rows, targets] in plant units, NaN where nothing valid was measured."""
        values = self.condition.screened.measurements.to_numpy()
        return self.schema.in_plant_units(self._preprocessor.measurements(values, len(self.schema.targets)))
