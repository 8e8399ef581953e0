"""An area at one origin, from which any number of plans can be forecast."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from ..data.table import place_on_grid
from ..errors import ConfigError, DataError, ModelError
from ..utils.names import listing, match_names
from .forecaster import Forecaster, Variant
from .intervals import PointForecast
from .records import planned_values, resolve_origin, select_tags


class ForecastContext:
    """`history` is the grid table up to the origin.

    Plans are arrays [horizon, planned] in plant units. A tag that is not given is NaN, and is run as usual.
    """

    def __init__(self, forecaster: Forecaster, history: pd.DataFrame) -> None:
        self.forecaster, self.schema, self.history = forecaster, forecaster.schema, history
        self.origin, self._values = history.index[-1], history.to_numpy()
        self._from_origin = self.schema.grid.starting(self.origin, self.schema.horizon + 1)
        self.times = self._from_origin[1:]
        self._preprocessor = forecaster.model.preprocessor
        first = max(len(history) - forecaster.history, 0)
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

    def read_plan(self, plan: pd.DataFrame | None, partial: bool = False) -> np.ndarray:
        """Unless `partial`, it has every planned tag, or just the controls, as a recommended plan has, or the rest."""
        schema, values = self.schema, np.full(self.hold_plan.shape, np.nan)
        if plan is None or not schema.planned:
            return values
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

    def given(self, plan: np.ndarray) -> list[str]:
        return [tag for tag, value in zip(self.schema.planned, plan[0], strict=True) if not np.isnan(value)]

    def variant(self, plan: np.ndarray) -> Variant:
        return self.forecaster.variant(self.given(plan))

    def predict(self, plan: np.ndarray) -> PointForecast:
        data = self._preprocessor.with_plan(self.data, self._values, self.filled(plan))
        return self.variant(plan).model.predict(data, self._origins)

    def table(self, plan: np.ndarray) -> pd.DataFrame:
        return self.variant(plan).tabulate(self._from_origin, np.array([0]), self.predict(plan))

    def forecast(self, plan: pd.DataFrame | None = None, hold: bool = False) -> tuple[pd.DataFrame, list[str]]:
        """With `hold`, the tags that the plan leaves out keep their last values."""
        values = self.read_plan(plan, partial=hold)
        if hold and self.schema.planned and not np.isnan(values).any():
            raise ConfigError("The plan sets every planned tag, so `hold=True` has none to hold. Give one of the two.")
        notes = self.notes_on_plan(values, hold)
        self._check_usual(values := self.filled(values) if hold else values)
        return self.table(values), self.notes + notes + self.notes_on_unidentifiable(values)

    def notes_on_plan(self, plan: np.ndarray, hold: bool = False) -> list[str]:
        """On what becomes of the tags that it leaves out."""
        given = self.given(plan)
        if not (left_out := [tag for tag in self.schema.planned if tag not in given]):
            return []
        if not (left_out := [tag for tag in left_out if not (hold and tag in self.run_as_usual)]):
            return []
        opening = "These are not in the plan, so they" if given else "No plan was given, so these"
        is_held = hold or left_out[0] in self.variant(plan).model.given
        return [
            f"{opening} {'hold their last values' if is_held else 'are taken to run as usual'}: {listing(left_out)}."
        ]

    def notes_on_unidentifiable(self, plan: np.ndarray) -> list[str]:
        given = self.given(plan)
        return [
            f"The records cannot show the effect of {tag}, so it is taken to run as usual, whatever the plan."
            for tag in self.run_as_usual
            if tag in given
        ]

    @property
    def run_as_usual(self) -> list[str]:
        """The controls that no plan can set, or even hold."""
        return [tag for tag, each in self.forecaster.controls.items() if each.unidentifiable_reason and each.feedback]

    def refusal(self, control: str) -> str | None:
        """Why no forecast can say what a move of this control does, if none can."""
        stats, loop = self.forecaster.controls[control], self.schema.loop_of(control)
        if stats.unidentifiable_reason:
            return stats.warning(control)
        if not (loop and loop.mode and loop.set_point == control):
            return None
        in_manual = self.history[loop.mode].dropna().iloc[-1:].isin(loop.manual_values).any()
        return f"{loop.mode} shows its loop in manual, where {control} has no effect." if in_manual else None

    def _check_usual(self, plan: np.ndarray) -> None:
        changes = dict(zip(self.schema.planned, (plan - self.hold_plan).T, strict=True))
        for tag, stats in self.forecaster.controls.items():
            usual = stats.usual_changes
            departs = any(each.is_exceeded(changes) for each in usual) if usual else np.nan_to_num(changes[tag]).any()
            if departs and (refusal := self.refusal(tag)):
                raise ModelError(f"The plan departs from the usual operation of {tag}. {refusal}")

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
