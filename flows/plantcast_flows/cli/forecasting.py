"""`forecast` and `backtest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..terminal import say
from .options import At, Model, OneArea, Out, PlantFile, open_area

if TYPE_CHECKING:
    from plantcast.api import AreaModel
    from plantcast.forecaster.situation import Forecast

_DEFAULT_ORIGINS = 1000


def forecast(
    plant_file: PlantFile,
    out: Out,
    area: OneArea = None,
    model: Model = "champion",
    at: At = None,
    plan: Annotated[Path | None, Option(help="The time, and a column for each control and known tag.")] = None,
) -> None:
    """Write one forecast, with its interval."""
    opened = open_area(plant_file, area, model, [out], [plan])
    _write(opened.forecast(plan, at=at), opened, out)


def backtest(
    plant_file: PlantFile,
    out: Out,
    area: OneArea = None,
    model: Model = "champion",
    origins: Annotated[Path | None, Option(help="One time a line. By default, the records since the fit.")] = None,
    allow_fitted: Annotated[
        bool, Option("--allow-fitted", help="Allow origins that the model was fitted past.")
    ] = False,
) -> None:
    """Write forecasts from many origins, with the recorded controls as the plan."""
    opened = open_area(plant_file, area, model, [out], [origins])
    from plantcast.data.layout import read_options
    from plantcast.data.reading import read_times
    from plantcast.data.sources import read_source
    from plantcast.evaluation.hindsight import Hindsight
    from plantcast.forecaster import forecasting
    from plantcast.registry.versions import stored_test_forecasts

    forecaster, records = opened.forecaster, read_source(opened.area).values
    times = (
        read_times(origins, read_options(opened.area))
        if origins
        else Hindsight(forecaster, records).origins_since(forecaster.fitted_until, _DEFAULT_ORIGINS)
    )
    if origins or len(times):
        result = forecasting.backtest(forecaster, records, times, allow_fitted)
    else:
        stored = stored_test_forecasts(opened.store, opened.version).loc[:, :"upper"]
        note = "Too little was measured since the fit, so these are the stored test forecasts, made before the refit."
        result = forecasting.Forecast(stored, [note])
    _write(result, opened, out)


def _write(result: "Forecast", opened: "AreaModel", out: Path) -> None:
    from plantcast.data.writing import write_csv

    write_csv(result.table, out)
    for note in result.notes:
        say(note, "yellow")
    origins = result.table["origin"].unique()
    which = (
        f"the forecast from {origins[0]}"
        if len(origins) == 1
        else f"{len(origins):,} forecasts from {origins[0]} to {origins[-1]}"
    )
    say(f"Wrote {which} to {out} ({opened}).")


COMMANDS = (forecast, backtest)
