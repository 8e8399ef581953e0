"""A trained model, and every question that it answers. It needs neither MLflow nor torch."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

import pandas as pd

from ..config import Area, Monitoring
from ..config.section import validated
from ..data.reading import Records, parse_time, parse_times, read_frame, read_records, read_times
from ..data.schema import TableSchema
from ..data.sources import read_source
from ..data.stray_times import without_strays
from ..errors import ConfigError, ModelError
from ..evaluation.backtest import Backtester, backtest, stored_test_forecasts
from ..evaluation.scores import coverage, errors_by, headline_scores, measurements_in
from ..forecaster.context import ForecastContext
from ..forecaster.distribution import probability_columns
from ..forecaster.forecaster import FORECAST_COLUMNS, Forecaster, with_status
from ..forecaster.records import note_on_age, resolve_origin
from ..forecaster.status import OK
from ..forecaster.storage import forecaster_files, load_forecaster
from ..forecaster.training_summary import TrainingSummary
from ..utils.files import user_path, write_files
from ..utils.names import listing
from .agreement import Edits, find_edits, with_edits

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..control.recommend import Recommendation
    from ..control.response_summary import ResponseSummary
    from ..control.what_if import Comparison
    from ..report.page import GateReport

Table: TypeAlias = pd.DataFrame | Path | str | Records  # with a time column or index, read by the rules for data files
Time: TypeAlias = str | pd.Timestamp | None

_DEFAULT_ORIGINS = 1000
_STORED_NOTE = "Too little was measured since the fit, so these are the stored test forecasts, made before the refit."


class _TableAndNotes(NamedTuple):
    table: pd.DataFrame
    notes: list[str]  # what a reader must know to trust it


class Forecast(_TableAndNotes):
    """One forecast or a backtest. It unpacks as `table, notes`."""

    _shown: tuple[pd.DataFrame, TableSchema]
    _score: Callable[[], pd.DataFrame] | None = None

    def with_scoring(self, score: Callable[[], pd.DataFrame]) -> Self:
        self._score = score
        return self

    @property
    def scores(self) -> pd.DataFrame:
        """Of a backtest: each target's `mae`, `rmse`, `relative_mae`, `measured` and `coverage`."""
        if self._score is None:
            raise ConfigError("Only a backtest has scores.")
        return (
            errors_by(scored := self._score(), ["tag"])
            .reindex(["forecast"], level=0)
            .droplevel(0)
            .assign(coverage=coverage(scored))
        )

    def with_measurements(self, measured: pd.DataFrame, schema: TableSchema) -> Self:
        self._shown = measured, schema
        return self

    def plot(self) -> "Figure":
        """Each target's measurements, with the forecast or with a backtest's last few."""
        from ..evaluation.plots import plot_forecasts  # Matplotlib is slow to import

        first, last = self.table["origin"].iloc[[0, -1]]
        return plot_forecasts(self.table, *self._shown, f"Forecast{'s up to that' * (first != last)} from {last}")


class Registration(NamedTuple):
    name: str
    version: int
    settings: str | None  # the digests of those that it was trained with
    gate: Callable[[Callable[[], pd.DataFrame]], "GateReport"]  # takes a function that reads the records


class Model:
    """Each method starts from the last record, or from `at`. `records` replaces the model's own, if it has any."""

    def __init__(
        self,
        forecaster: Forecaster,
        read_summary: Callable[[], TrainingSummary],
        area: Area | None = None,
        records: Records | None = None,
        registration: Registration | None = None,
    ) -> None:
        self.edits = Edits([], [], [])
        if area and registration:
            self.edits = find_edits(forecaster.schema, area, registration.settings)
            forecaster = forecaster.with_schema(with_edits(forecaster.schema, area))
        self.forecaster, self.schema, self.area, self.registration = forecaster, forecaster.schema, area, registration
        self._read_summary, self._records, self._reading = read_summary, records, self.schema.request_reading

    def __repr__(self) -> str:
        if self.registration:
            return f"{self.registration.name} version {self.registration.version}"
        return f"Model of {', '.join(self.schema.targets)}, fitted up to {self.forecaster.fitted_until}"

    @property
    def version(self) -> int | None:
        return self.registration.version if self.registration else None

    @cached_property
    def summary(self) -> TrainingSummary:
        return self._read_summary()

    @property
    def scores(self) -> dict[str, float]:
        """On the test period, before the refit. Errors are the MAE relative to persistence."""
        return headline_scores(self.summary.test_forecasts)

    def forecast(
        self,
        plan: Table | None = None,
        *,
        at: Time = None,
        records: Table | None = None,
        plan_in_records: bool = False,
        hold: bool = False,
        extrapolate: bool = False,
    ) -> Forecast:
        """Planned tags that are not given are run as usual or, with `hold`, keep their last values.

        With `plan_in_records` and no `plan`, the rows after the origin are the plan.
        """
        context, values = self._context(records, at, from_rows := plan_in_records and plan is None)
        planned = context.plan_in(values) if from_rows else self._optional(plan)
        if from_rows and at is None and planned is not None and context.origin != resolve_origin(self.schema, values):
            context.notes.append(
                f"The rows after {context.origin} were read as the plan. If they are past, set `origin`."
            )
        times = context.recent.index
        measured = pd.DataFrame(context.measured[-len(times) :], times, list(self.schema.targets))
        return Forecast(*context.forecast(planned, hold, extrapolate)).with_measurements(measured, self.schema)

    def backtest(
        self,
        origins: Sequence[Time] | Path | str | None = None,
        *,
        records: Table | None = None,
        allow_fitted: bool = False,
        no_plan: bool = False,
    ) -> Forecast:
        """From each of `origins`, a list or a file of times; by default from the records since the fit.

        The recorded future of the planned tags is each forecast's plan, unless `no_plan`.
        """
        self._check_meaning()
        backtester = Backtester(self.forecaster, values := self._values(records))
        if isinstance(origins, Path | str):
            times = read_times(user_path(origins), self._reading)
        elif isinstance(origins, pd.DataFrame) or not isinstance(origins, Iterable | None):
            raise ConfigError("`origins=` takes a list of times, or a file of them. Records go in `records=`.")
        elif origins is not None:
            times = parse_times(list(map(str, origins)), self._reading)
        elif not len(times := backtester.origins_since(self.forecaster.fitted_until, _DEFAULT_ORIGINS, scored=False)):
            stored = stored_test_forecasts(self.forecaster, self.summary, no_plan)
            columns = [*FORECAST_COLUMNS, *probability_columns(self.schema)]
            forecasts = Forecast(stored.assign(status=OK)[columns], [_STORED_NOTE])
            return forecasts.with_measurements(measurements_in(stored), self.schema).with_scoring(stored.copy)
        table, notes = backtest(self.forecaster, values, times, () if no_plan else self.schema.planned, allow_fitted)
        if self.edits.keys:
            table, notes = with_status(table, "train_again"), [*notes, self.edits.sentence()]
        measured = pd.DataFrame(
            self.schema.in_plant_units(backtester.outcomes.actual), backtester.table.index, list(self.schema.targets)
        )
        shown = measured[table["origin"].min() : table["time"].max()]
        feedback = [tag for tag, stats in self.forecaster.controls.items() if stats.feedback and not no_plan]
        if feedback:
            notes.append(
                f"The recorded future of {listing(feedback)} answers the plant, which flatters. Try `no_plan=True`."
            )
        return (
            Forecast(table, notes)
            .with_measurements(shown, self.schema)
            .with_scoring(partial(backtester.outcomes.score, table))
        )

    def what_if(
        self,
        plans: Mapping[str, Table] | Sequence[str | Path],
        *,
        at: Time = None,
        records: Table | None = None,
        extrapolate: bool = False,
    ) -> "Comparison":
        """Each plan is a short form such as `T1=+2`, or a table of the tags that it changes."""
        from ..control.what_if import what_if

        if not isinstance(plans, Mapping):
            plans = {str(plan): plan for plan in ([plans] if isinstance(plans, str | Path) else plans)}
        read = {str(name): plan if isinstance(plan, str) else self._read(plan) for name, plan in plans.items()}
        return what_if(self._context(records, at)[0], read, extrapolate)

    def recommend(
        self,
        goals: str | Sequence[str],
        *,
        known: Table | None = None,
        at: Time = None,
        records: Table | None = None,
        plan_in_records: bool = False,
        **options: Any,
    ) -> "Recommendation":
        """`options` are `weights`, `limits`, `rates`, `controls`, `move_cost`, `max_off_spec` and `extrapolate`."""
        from ..control.recommend import RecommendOptions, recommend  # SciPy's solvers are slow to import

        checked = validated(RecommendOptions, {"goals": goals, **options})
        if self.edits.of_roles:
            raise ModelError(f"No plan is recommended. {self.edits.sentence()}")
        context, values = self._context(records, at)
        planned = context.plan_in(values) if plan_in_records and known is None else self._optional(known)
        return recommend(context, checked, (self.area or self.schema).tags, planned)

    def responses(self) -> "ResponseSummary":
        """Each target's step response to each control: `table`, `curves`, `notes` and `plot()`."""
        from ..control.response_summary import summarise_responses

        return summarise_responses(self.forecaster)

    def report(self, *, at: Time = None, records: Table | None = None) -> str:
        """The report, as one HTML page."""
        return self.report_from(*self._context(records, at))

    def report_from(self, context: ForecastContext, records: pd.DataFrame | None = None) -> str:
        """The gate reads `records`, or else the source, up to the context's origin."""
        from ..report.page import GateReport, ReportData, render

        chance = (self.area.monitoring if self.area else Monitoring()).off_spec_chance
        if not (registration := self.registration):
            name = f"Model of {listing(self.schema.targets, 4)}"
            return render(ReportData(name, None, context, self.summary, GateReport(), chance))
        gate = registration.gate(lambda: (self._values(None) if records is None else records).loc[: context.origin])
        return render(ReportData(registration.name, registration.version, context, self.summary, gate, chance))

    def save(self, folder: str | Path) -> None:
        """Write the model and its scored test forecasts to a folder that `plantcast.load` opens."""
        try:
            write_files(user_path(folder), forecaster_files(self.forecaster) | self.summary.files())
        except OSError as error:
            raise ConfigError(f"Cannot save the model in {folder}: {error.strerror}.") from None

    def _context(
        self, records: Table | None, at: Time, with_plan: bool = False
    ) -> tuple[ForecastContext, pd.DataFrame]:
        """With all that bears on its status, and the records that it was made from."""
        self._check_meaning()
        grid, origin = self.schema.grid, self._time(at)
        values, strays = without_strays(self._values(records), grid, self.schema.horizon)
        context = ForecastContext.of(self.forecaster, values, origin, with_plan)
        context.check_enough()
        if self.edits.keys:
            context.add_note(self.edits.sentence(), "train_again")
        if origin is None:
            for note in strays:
                context.add_note(note, "bad_time")
            context.notes_on_age = note_on_age(context.origin, self.schema)
        return context, values

    def _check_meaning(self) -> None:
        if self.edits.of_meaning:
            raise ModelError(f"{self} would misread these records. {self.edits.sentence()}")

    def _values(self, records: Table | None) -> pd.DataFrame:
        if (records := self._records if records is None else records) is not None:
            return self._read(records)
        if self.area is None:
            raise ConfigError("A model that was loaded from a folder has no records of its own. Pass `records=`.")
        return read_source(self.area).values

    def _read(self, table: Table) -> pd.DataFrame:
        if isinstance(table, Records):
            return table.values
        if isinstance(table, pd.DataFrame):
            return read_frame(table, self.schema.columns, self._reading)
        if not isinstance(table, str | Path):
            raise ConfigError(f"Give records and plans as a DataFrame or a path, not as {type(table).__name__}.")
        return read_records(user_path(table), self._reading).values

    def _optional(self, table: Table | None) -> pd.DataFrame | None:
        return None if table is None else self._read(table)

    def _time(self, time: Time) -> pd.Timestamp | None:
        return None if time is None else parse_time(str(time), self._reading)


def load(folder: str | Path) -> Model:
    """A model that `Model.save` wrote, or the folder `forecaster` of a registered one."""
    folder = user_path(folder)
    return Model(load_forecaster(folder), partial(TrainingSummary.from_files, TrainingSummary.read_files(folder)))
