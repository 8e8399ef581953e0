"""An area at one origin, from which any number of plans can be forecast."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from ..data.table import place_on_grid
from ..utils.names import listing, match_names
from .forecaster import Forecaster
from .intervals import PointForecast
from .records import planned_values, resolve_origin, select_tags


class ForecastContext:
    """`history` is the grid table up to the origin. Plans are arrays [horizon, planned] in plant units."""

    def __init__(self, forecaster: Forecaster, history: pd.DataFrame) -> None:
        self.forecaster, self.schema, self.history = forecaster, forecaster.schema, history
        self.origin, self._values = history.index[-1], history.to_numpy()
        self._from_origin = self.schema.grid.starting(self.origin, self.schema.horizon + 1)
        self.times = self._from_origin[1:]
        self._preprocessor = forecaster.model.preprocessor
        first = max(len(history) - forecaster.model.history, 0)
        self.data = self._preprocessor.prepare(history, first, self.schema.horizon)
        self._origins = np.array([len(history) - 1 - first])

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

    def read_plan(self, plan: pd.DataFrame | None, partial: bool = False) -> tuple[np.ndarray, list[str]]:
        """The plan, and a note on the tags that it leaves out, which hold.

        Unless `partial`, it has every planned tag, or just the controls, as a recommended plan has, or just the rest.
        """
        schema = self.schema
        if not schema.planned:
            return self.hold_plan, []
        if plan is None:
            return self.hold_plan, [f"No plan was given, so these hold their last values: {listing(schema.planned)}."]
        tags, given = schema.planned, match_names(schema.planned, plan.columns.tolist())
        # A column that matches no tag may be a misspelt one, so then nothing is left to hold.
        if given and len(given) == plan.shape[1] and (partial or tuple(given) in (schema.controls, schema.known)):
            tags = tuple(given)
        values = planned_values(plan, tags, schema, self.origin, self.times)
        if tags == schema.planned:
            return values, []
        whole = self.hold_plan.copy()
        whole[:, [schema.planned.index(tag) for tag in tags]] = values
        left_out = listing(tag for tag in schema.planned if tag not in tags)
        return whole, [f"These are not in the plan, so they hold their last values: {left_out}."]

    def predict(self, plan: np.ndarray) -> PointForecast:
        data = self._preprocessor.with_plan(self.data, self._values, plan)
        return self.forecaster.model.predict(data, self._origins)

    def table(self, plan: np.ndarray) -> pd.DataFrame:
        return self.forecaster.tabulate(self._from_origin, np.array([0]), self.predict(plan))

    def forecast(self, plan: pd.DataFrame | None = None) -> tuple[pd.DataFrame, list[str]]:
        values, notes = self.read_plan(plan)
        return self.table(values), self.notes + notes

    def plan_in(self, records: pd.DataFrame) -> pd.DataFrame | None:
        """The planned tags that the rows after the origin set; None if they set none."""
        later = records[self.schema.grid.align(records.index, "the records") > self.origin]
        planned = later[list(match_names(self.schema.planned, later.columns).values())].dropna(axis=1, how="all")
        return planned if planned.size else None

    @property
    def recent(self) -> pd.DataFrame:
        """The rows of the history that a plot shows."""
        return self.history.iloc[-max(3 * self.schema.horizon, 30) :]

    @cached_property
    def measured(self) -> np.ndarray:
        """[rows, targets] in plant units, NaN where nothing valid was measured."""
        return self._preprocessor.measurements(self._values, len(self.schema.targets))

    @cached_property
    def notes(self) -> list[str]:
        """On tags that have no recent valid value, and on an origin that the model has been fitted past."""
        schema, notes = self.schema, []
        for tag, column, delay in zip(schema.targets, ~np.isnan(self.measured.T), schema.delays, strict=False):
            rows = np.flatnonzero(column[: max(len(column) - delay, 0)])
            if not len(rows):
                notes.append(f"{tag} has no valid measurement in the records, so it starts from its training mean.")
            elif len(column) - 1 - rows[-1] > schema.horizon + delay:
                last = self.history.index[rows[-1]]
                notes.append(f"{tag} was last measured at {last}, so its forecast is less sure than shown.")
        notes += self._notes_on_planned()
        if self.origin < (until := self.forecaster.fitted_until):
            notes.append(f"The model was fitted on records up to {until}, which is after this origin.")
        return notes

    def _notes_on_planned(self) -> Iterator[str]:
        values, columns = self._values, self.schema.planned_columns
        for place in np.flatnonzero(np.isnan(self._preprocessor.measurements(values[-1:], columns.stop)[0, columns])):
            tag, recorded, held = self.schema.planned[place], values[:, columns][:, place], self.hold_plan[0, place]
            if not len(recorded := recorded[~np.isnan(recorded)]):
                yield f"{tag} is blank in the records, so it starts from its training mean of {held:g}."
            elif recorded[-1] != held:
                yield f"{tag} last read {recorded[-1]:g}, which is outside its limits, so it starts from {held:g}."
