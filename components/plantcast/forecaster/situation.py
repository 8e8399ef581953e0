"""An area at one origin, from which any number of plans can be forecast."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.table import place_on_grid
from ..names import listing, match_names
from .intervals import Points
from .model import Forecaster
from .records import planned_values, resolve_origin, select_tags


class Forecast(NamedTuple):
    table: pd.DataFrame  # origin, time, tag, forecast, lower, upper
    notes: list[str]  # what a reader must know to trust it


class Situation:
    """`known` is the grid table up to the origin. Plans are arrays [horizon, planned] in plant units."""

    def __init__(self, forecaster: Forecaster, known: pd.DataFrame) -> None:
        self.forecaster, self.layout, self.known = forecaster, forecaster.layout, known
        self.origin, self._values = known.index[-1], known.to_numpy()
        self._from_origin = self.layout.grid.starting(self.origin, self.layout.horizon + 1)
        self.times = self._from_origin[1:]
        self._preprocessor = forecaster.model.preprocessor
        first = max(len(known) - forecaster.model.history, 0)
        self.data = self._preprocessor.prepare(known, first, self.layout.horizon)
        self._origins = np.array([len(known) - 1 - first])

    @classmethod
    def of(
        cls, forecaster: Forecaster, records: pd.DataFrame, at: pd.Timestamp | None = None, with_plan: bool = False
    ) -> "Situation":
        """At the last record, or the last grid time up to `at`. `records` are as the reader gives them."""
        layout = forecaster.layout
        records = select_tags(records, layout.columns, layout)
        origin = resolve_origin(layout, records, at, with_plan)
        if records.index[-1] > origin:
            records = records.iloc[: records.index.searchsorted(origin, side="right")]
        return cls(forecaster, place_on_grid(records, layout, origin))

    @classmethod
    def of_table(cls, forecaster: Forecaster, table: pd.DataFrame) -> "Situation":
        """From a table that is on the grid already."""
        return cls(forecaster, table.loc[: resolve_origin(forecaster.layout, table)])

    @cached_property
    def held(self) -> np.ndarray:
        """The plan that keeps each planned tag at its last valid value."""
        columns, statistics = self.layout.planned_columns, self._preprocessor.statistics
        last = statistics.center[columns].copy()
        for place, values in enumerate(self._preprocessor.measurements(self._values, columns.stop).T[columns]):
            if len(rows := np.flatnonzero(~np.isnan(values))):
                last[place] = values[rows[-1]]
        return np.tile(last, (len(self.times), 1))

    def read_plan(self, plan: pd.DataFrame | None, partial: bool = False) -> tuple[np.ndarray, list[str]]:
        """The plan, and a note on the tags that it leaves out, which hold.

        Unless `partial`, it has every planned tag, or just the controls, as a recommended plan has, or just the rest.
        """
        layout = self.layout
        if not layout.planned:
            return self.held, []
        if plan is None:
            return self.held, [f"No plan was given, so these hold their last values: {listing(layout.planned)}."]
        tags, given = layout.planned, match_names(layout.planned, plan.columns.tolist())
        # A column that matches no tag may be a misspelt one, so then nothing is left to hold.
        if given and len(given) == plan.shape[1] and (partial or tuple(given) in (layout.controls, layout.known)):
            tags = tuple(given)
        values = planned_values(plan, tags, layout, self.origin, self.times)
        if tags == layout.planned:
            return values, []
        whole = self.held.copy()
        whole[:, [layout.planned.index(tag) for tag in tags]] = values
        left_out = listing(tag for tag in layout.planned if tag not in tags)
        return whole, [f"These are not in the plan, so they hold their last values: {left_out}."]

    def predict(self, plan: np.ndarray) -> Points:
        data = self._preprocessor.with_plan(self.data, self._values, plan)
        return self.forecaster.model.predict(data, self._origins)

    def table(self, plan: np.ndarray) -> pd.DataFrame:
        return self.forecaster.tabulate(self._from_origin, np.array([0]), self.predict(plan))

    def forecast(self, plan: pd.DataFrame | None = None) -> Forecast:
        values, notes = self.read_plan(plan)
        return Forecast(self.table(values), self.notes + notes)

    @cached_property
    def measured(self) -> np.ndarray:
        """[rows, targets] in plant units, NaN where nothing valid was measured."""
        return self._preprocessor.measurements(self._values, len(self.layout.targets))

    @cached_property
    def notes(self) -> list[str]:
        """On tags that have no recent valid value, and on an origin that the model has seen past."""
        layout, notes = self.layout, []
        for tag, column, delay in zip(layout.targets, ~np.isnan(self.measured.T), layout.delays, strict=False):
            rows = np.flatnonzero(column[: max(len(column) - delay, 0)])
            if not len(rows):
                notes.append(f"{tag} has no valid measurement in the records, so it starts from its training mean.")
            elif len(column) - 1 - rows[-1] > layout.horizon + delay:
                last = self.known.index[rows[-1]]
                notes.append(f"{tag} was last measured at {last}, so its forecast is less sure than shown.")
        notes += self._notes_on_planned()
        if self.origin < (until := self.forecaster.fitted_until):
            notes.append(f"The model was fitted on records up to {until}, so it has seen past this origin.")
        return notes

    def _notes_on_planned(self) -> Iterator[str]:
        values, columns = self._values, self.layout.planned_columns
        for place in np.flatnonzero(np.isnan(self._preprocessor.measurements(values[-1:], columns.stop)[0, columns])):
            tag, recorded, held = self.layout.planned[place], values[:, columns][:, place], self.held[0, place]
            if not len(recorded := recorded[~np.isnan(recorded)]):
                yield f"{tag} is blank in the records, so it starts from its training mean of {held:g}."
            elif recorded[-1] != held:
                yield f"{tag} last read {recorded[-1]:g}, which is outside its limits, so it starts from {held:g}."
