"""`forecast` and `backtest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..terminal import say
from .options import At, OneArea, Out, PlantFile, Which, open_model

if TYPE_CHECKING:
    from plantcast.app.model import Forecast, Model


def forecast(
    plant_file: PlantFile,
    out: Out,
    area: OneArea = None,
    model: Which = "champion",
    at: At = None,
    plan: Annotated[Path | None, Option(help="The time, and a column for each control and known tag.")] = None,
) -> None:
    """Write one forecast, with its interval."""
    opened = open_model(plant_file, area, model, [out], [plan])
    _write(opened.forecast(plan, at=at), opened, out)


def backtest(
    plant_file: PlantFile,
    out: Out,
    area: OneArea = None,
    model: Which = "champion",
    origins: Annotated[Path | None, Option(help="One time a line. By default, the records since the fit.")] = None,
    allow_fitted: Annotated[
        bool, Option("--allow-fitted", help="Allow origins that the model was fitted past.")
    ] = False,
) -> None:
    """Write forecasts from many origins, with the recorded controls as the plan."""
    opened = open_model(plant_file, area, model, [out], [origins])
    _write(opened.backtest(origins, allow_fitted=allow_fitted), opened, out)


def _write(result: "Forecast", opened: "Model", out: Path) -> None:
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
