"""`check`."""

from typing import TYPE_CHECKING

import typer

from plantcast.errors import PlantcastError

from ..environment import silence_libraries
from ..orchestrator import check_api, orchestrated
from ..terminal import say
from .options import Areas, PlantFile, Until, chosen_areas

if TYPE_CHECKING:
    from plantcast.config import Area


def check(plant_file: PlantFile, areas: Areas = None, until: Until = None) -> None:
    """Validate the plant file, the data and access to the stores. Trains nothing."""
    from plantcast.plant_file import load_plant

    plant = load_plant(plant_file)
    names, passed = chosen_areas(plant, areas), True
    with orchestrated():
        for name in names:
            try:
                _check_area(name, plant.area(name), until)
            except PlantcastError as error:
                say(f"{name} failed: {error}", "red", error=True)
                passed = False
        from ..compute import open_compute
        from ..preflight import check_stores

        check_stores(plant.plant)
        check_api()
        with open_compute():
            say("MLflow and Prefect answer, as does all else that is set up.", "green")
    if not passed:
        raise typer.Exit(1)


def _check_area(name: str, area: "Area", until: str | None) -> None:
    from plantcast.data.suites import suite_files
    from plantcast.data.table import read_area
    from plantcast.data.validation import validate
    from plantcast.training.preparation import split_table
    from plantcast.training.space import check_settings

    silence_libraries()
    table = read_area(area, until)
    report = validate(table, suite_files(area.expectations))
    report.raise_if_stopped()
    split_table(table, area)
    check_settings(area, table.layout)
    times = table.values.index
    say(
        f"{name} is fit to train: {len(times):,} steps from {times[0]} to {times[-1]}, {table.values.shape[1]} tags",
        "green",
    )
    for line in report.lines():
        say(f"  {line}")


COMMANDS = (check,)
