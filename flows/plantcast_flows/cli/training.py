"""`demo`, `check`, `train` and `study`."""

import os
from pathlib import Path
from typing import Annotated, Literal, get_args

import typer
from typer import Argument, Option

from plantcast import app
from plantcast.errors import ModelError
from plantcast.studies.names import DEFAULT_SAMPLES, DEFAULT_SEEDS, MAX_SIZE, StudyName

from ..environment import silence_libraries
from ..terminal import say, show_table
from .forecasting import forecast, report
from .models import run_gate
from .options import Areas, PlantFile, Trials, Until


def demo(
    plant: Annotated[Literal["gibbsite", "salt"], typer.Option(help="Which plant to simulate.")] = "gibbsite",
    trials: Trials = None,
) -> None:
    """Simulate a plant, train its areas, promote what passes the gate, forecast and report."""
    from plantcast.utils.settings import home

    app.demo.write_demo(plant, plant_file := Path(os.path.relpath(home() / "demo" / plant / f"{plant}.yaml")))
    train(plant_file, trials=trials)
    for name in (area.name for area in app.areas.open_areas(plant_file)):
        try:
            run_gate(plant_file, name)
        except ModelError as refusal:
            say(str(refusal), "yellow")
        forecast(plant_file, plant_file.with_name(f"forecast-{name}.csv"), name, "challenger")
        report(plant_file, name, "challenger", out=plant_file.with_name(f"report-{name}.html"))
    say(f"\nThe data is simulated. Next: `plantcast ui`, or `plantcast status|monitor|serve {plant_file}`.")


def check(plant_file: PlantFile, areas: Areas = None, until: Until = None) -> None:
    """Validate the plant file, the data and access to the stores. Trains nothing."""
    from ..prefect_api import check_api, prefect_api

    def check_one(area: "app.areas.PlantArea") -> None:
        table, findings = app.training.check_area(area, until)
        times, tags = table.values.index, table.values.shape[1]
        say(f"{area.name} is fit to train: {len(times):,} steps from {times[0]} to {times[-1]}, {tags} tags", "green")
        for line in findings:
            say(f"  {line}")

    chosen = app.areas.open_areas(plant_file, areas)
    with prefect_api():
        from ..train import open_runner

        silence_libraries()
        results = app.areas.for_each_area(check_one, chosen)
        app.training.check_stores(chosen[0])
        check_api()
        with open_runner():
            say("MLflow, Prefect and any other configured service can be reached.", "green")
    if any(isinstance(result, app.areas.Failure) for result in results.values()):
        raise typer.Exit(1)


def train(
    plant_file: PlantFile,
    areas: Areas = None,
    until: Until = None,
    trials: Trials = None,
    no_register: Annotated[
        bool, Option("--no-register", help="Stop after the test scores, and make no challenger.")
    ] = False,
) -> None:
    """Validate, search, evaluate and register a challenger for each area."""
    from ..runtime import run_flow

    chosen = app.areas.open_areas(plant_file, areas, trials)
    names = [area.name for area in chosen]
    say(f"Training {chosen[0].plant.plant}: {', '.join(names)}")
    stopped = "Stopped. The same command goes on from the trials that had finished."
    state, outcomes = run_flow(
        "train", "train", str(plant_file.absolute()), names, until, trials, not no_register, when_stopped=stopped
    )
    rows = []
    for each in outcomes:
        scores = map(each.scores.get, ("test_relative_mae", "test_relative_mae_ridge", "test_coverage"))
        result = "failed" if each.error else each.note or f"version {each.version}"
        rows.append([each.area, each.family, each.parameters, *scores, result])
    show_table(["Area", "Network", "Parameters", "Test error", "Ridge", "Coverage", "Result"], rows)
    say("Errors are the MAE relative to persistence; below 1 is better. `plantcast ui` shows the runs.", "dim")
    if not state.is_completed():
        raise typer.Exit(1)


def study(
    name: Annotated[StudyName, Argument(metavar="NAME", help=f"One of: {', '.join(get_args(StudyName))}.")],
    plant_file: PlantFile,
    areas: Areas = None,
    until: Until = None,
    seeds: Annotated[int, Option(min=1, help="How often to fit each candidate.")] = DEFAULT_SEEDS,
    epochs: Annotated[int | None, Option(min=1, help="A cap on the papers' epochs, pretraining included.")] = None,
    samples: Annotated[int, Option(min=1, help="The most windows in an epoch.")] = DEFAULT_SAMPLES,
    sizes: Annotated[
        list[int] | None, Option("--size", min=1, max=MAX_SIZE, help="A width or kernel size to try; may be repeated.")
    ] = None,
    filters: Annotated[
        int | None, Option(min=1, max=MAX_SIZE, help="A convolution's filters, in place of the paper's 50.")
    ] = None,
) -> None:
    """Run one of the papers' comparisons on each area, beside persistence and ridge. Registers nothing."""
    from plantcast.studies.options import Options

    from ..runtime import run_flow

    options = Options(seeds=seeds, epochs=epochs, samples=samples, sizes=tuple(sizes or ()), filters=filters)
    options.check(name)
    chosen = app.areas.open_areas(plant_file, areas)
    names = [area.name for area in chosen]
    say(f"Study {name} on {chosen[0].plant.plant}: {', '.join(names)}")
    state, _ = run_flow("studies", "study", name, str(plant_file.absolute()), names, until, options)
    if not state.is_completed():
        raise typer.Exit(1)
    say("`plantcast ui` shows the runs, with the full tables and the plots.", "dim")


COMMANDS = (demo, check, train, study)
