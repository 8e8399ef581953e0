"""`demo`."""

import os
from enum import StrEnum
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from plantcast.errors import ModelError
from plantcast.home import home

from ..terminal import say
from .decisions import report
from .forecasting import forecast
from .models import run_gate
from .options import Trials
from .training import run_training


class DemoPlant(StrEnum):
    gibbsite = "gibbsite"
    salt = "salt"


def demo(
    plant: Annotated[DemoPlant, typer.Option(help="Which plant to simulate.")] = DemoPlant.gibbsite,
    trials: Trials = None,
) -> None:
    """Simulate a plant, train its areas, promote what passes the gate, forecast and report."""
    plant_file = Path(os.path.relpath(home() / "demo" / plant / f"{plant}.yaml"))
    write_demo(plant, plant_file)
    if not run_training(plant_file, None, None, trials):
        raise typer.Exit(1)
    from plantcast.plant_file import load_plant

    loaded = load_plant(plant_file)
    for name in loaded.areas:
        try:
            run_gate(loaded, name)
        except ModelError as refusal:
            say(str(refusal), "yellow")
        forecast(plant_file, plant_file.with_name(f"forecast-{name}.csv"), name, "challenger")
        report(plant_file, name, "challenger", out=plant_file.with_name(f"report-{name}.html"))
    say(f"\nThe data is simulated. Next: `plantcast ui`, or `plantcast status|monitor|serve {plant_file}`.")


def write_demo(plant: DemoPlant, plant_file: Path) -> None:
    """Files that are there already are kept, as the user may have edited them."""
    import pyarrow
    from pyarrow import csv

    from plantcast.plant_file import load_plant
    from plantcast.simulation.gibbsite import simulate_gibbsite
    from plantcast.simulation.salt import simulate_salt

    plant_file.parent.mkdir(parents=True, exist_ok=True)
    if not plant_file.exists():
        plant_file.write_bytes(files("plantcast_conf").joinpath(plant_file.name).read_bytes())
    given = {name: area.source for name, area in load_plant(plant_file).areas.items()}
    sources = {name: source for name, source in given.items() if isinstance(source, Path) and not source.exists()}
    if not sources:
        return
    say(f"Simulating the {plant} plant in {plant_file.parent}")
    tables = simulate_gibbsite() if plant == DemoPlant.gibbsite else {"evaporation": simulate_salt()}
    for name in sources.keys() & tables.keys():
        records = tables.pop(name)
        sources[name].parent.mkdir(parents=True, exist_ok=True)
        unfinished = sources[name].with_suffix(".part")
        csv.write_csv(pyarrow.Table.from_pandas(records.set_axis(records.index.astype(str)).reset_index()), unfinished)
        unfinished.replace(sources[name])
    pyarrow.default_memory_pool().release_unused()


COMMANDS = (demo,)
