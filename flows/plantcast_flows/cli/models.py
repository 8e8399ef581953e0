"""`status` and `promote`."""

import json
from typing import Annotated

import typer

from ..terminal import say, show_table
from .options import OneArea, PlantFile, chosen_area


def status(plant_file: PlantFile, as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """Show each area's champion, challenger, scores and health."""
    from plantcast.plant_file import load_plant

    plant = load_plant(plant_file)
    from plantcast.registry.status import area_status
    from plantcast.registry.store import Store

    store = Store()
    areas = {name: area_status(store, plant.plant, name, plant.model_name(name)) for name in plant.areas}
    if as_json:
        print(json.dumps(areas, indent=2))
        return
    rows = []
    for name, area in areas.items():
        row: list[object] = [name]
        for alias, scores in area["scores"].items():
            row += [area[alias], (scores or {}).get("test_relative_mae")]
        rows.append([*row, (area["last_training"] or {}).get("started"), area["health"]])
    show_table(["Area", "Champion", "Test error", "Challenger", "Test error", "Last training", "Health"], rows)


def promote(plant_file: PlantFile, area: OneArea = None) -> None:
    """Make the challenger the champion, if it passes the gate."""
    from plantcast.plant_file import load_plant

    plant = load_plant(plant_file)
    if not run_gate(plant.model_name(chosen_area(plant, area))):
        raise typer.Exit(1)


def run_gate(model_name: str) -> bool:
    from plantcast.registry import promotion
    from plantcast.registry.store import Store

    version, verdict = promotion.promote(Store(), model_name)
    if verdict.passed:
        say(f"{model_name} version {version} is the champion: {verdict.reason}.", "green")
    else:
        say(f"{model_name} version {version} is not promoted: {verdict.reason}.", "red", error=True)
    return verdict.passed


COMMANDS = (status, promote)
