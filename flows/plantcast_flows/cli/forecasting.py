"""`forecast` and `backtest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from typer import Option

from ..terminal import say
from .options import Model, OneArea, Out, PlantFile, chosen_area

if TYPE_CHECKING:
    import pandas as pd
    from mlflow.entities.model_registry import ModelVersion

    from plantcast.data.reading import ReadOptions
    from plantcast.forecaster.forecasting import Forecast
    from plantcast.forecaster.model import Forecaster
    from plantcast.registry.store import Store

_DEFAULT_ORIGINS = 1000


class Opened(NamedTuple):
    store: "Store"
    version: "ModelVersion"
    forecaster: "Forecaster"
    records: "pd.DataFrame"
    options: "ReadOptions"


def open_area(plant_file: Path, name: str | None, model: str, out: Path, *inputs: Path | None) -> Opened:
    """An area's model and its present records."""
    from plantcast.data.layout import read_options
    from plantcast.data.sources import read_source
    from plantcast.data.writing import check_output
    from plantcast.plant_file import load_plant

    plant = load_plant(plant_file)
    name = chosen_area(plant, name)
    check_output(out, [plant_file, *inputs, *(each.source for each in plant.areas.values())])
    from plantcast.registry.store import Store
    from plantcast.registry.versions import find_version, open_forecaster

    store, area = Store(), plant.area(name)
    version = find_version(store, plant.model_name(name), model)
    return Opened(store, version, open_forecaster(store, version), read_source(area).values, read_options(area))


def forecast(
    plant_file: PlantFile,
    out: Out,
    area: OneArea = None,
    model: Model = "champion",
    at: Annotated[str | None, Option(metavar="TIME", help="Read records up to this time, not to the last.")] = None,
    plan: Annotated[Path | None, Option(help="The time, and a column for each control and known tag.")] = None,
) -> None:
    """Write one forecast, with its interval."""
    opened = open_area(plant_file, area, model, out, plan)
    from plantcast.data.reading import parse_time, read_records
    from plantcast.forecaster import forecasting

    planned = read_records(plan, opened.options).values if plan else None
    origin = parse_time(at, opened.options) if at else None
    result = forecasting.forecast(opened.forecaster, opened.records, planned, origin)
    if result.table["origin"].iloc[0] < opened.forecaster.fitted_until:
        result.notes.append(
            f"The model was fitted on records up to {opened.forecaster.fitted_until}, so it has seen past this origin."
        )
    _write(result, opened, out)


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
    opened = open_area(plant_file, area, model, out, origins)
    from plantcast.data.reading import read_times
    from plantcast.forecaster import forecasting
    from plantcast.registry.versions import stored_test_forecasts

    forecaster, records = opened.forecaster, opened.records
    times = (
        read_times(origins, opened.options)
        if origins
        else forecasting.origins_since_fit(forecaster, records, _DEFAULT_ORIGINS)
    )
    if origins or len(times):
        result = forecasting.backtest(forecaster, records, times, allow_fitted)
    else:
        stored = stored_test_forecasts(opened.store, opened.version).loc[:, :"upper"]
        note = "No records have come since the fit, so these are the stored test forecasts, made before the refit."
        result = forecasting.Forecast(stored, [note])
    _write(result, opened, out)


def _write(result: "Forecast", opened: Opened, out: Path) -> None:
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
    say(f"Wrote {which} to {out} ({opened.version.name} version {opened.version.version}).")


COMMANDS = (forecast, backtest)
