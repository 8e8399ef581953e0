"""`status`, `promote`, `rollback` and `history`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plantcast.errors import ConfigError

from ..terminal import say, show_table
from .options import OneArea, PlantFile

if TYPE_CHECKING:
    from plantcast.config import Plant
    from plantcast.registry.moves import Move

Reason = Annotated[str | None, typer.Option(help="Why; it is kept in the history.")]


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


def promote(
    plant_file: PlantFile,
    area: OneArea = None,
    model: Annotated[str, typer.Option(help="challenger or a version number.")] = "challenger",
    force: Annotated[bool, typer.Option("--force", help="Skip the gate. Needs --reason.")] = False,
    reason: Reason = None,
) -> None:
    """Make the challenger the champion, if it beats persistence and the present champion."""
    if force != (reason is not None):
        raise ConfigError("--force and --reason go together: say why the gate is overridden.")
    plant, area = _open(plant_file, area)
    if reason is None:
        if not run_gate(plant, area, model):
            raise typer.Exit(1)
        return
    from plantcast.registry import promotion
    from plantcast.registry.store import Store

    name = plant.model_name(area)
    move = promotion.force(Store(), name, reason, model)
    say(_sentence(name, move) if move else f"That version is the champion of {name} already.", "green")


def run_gate(plant: "Plant", area: str, model: str = "challenger") -> bool:
    from plantcast.registry import promotion
    from plantcast.registry.store import Store

    name = plant.model_name(area)
    rulings = promotion.promote(Store(), name, plant.area(area), model)
    for ruling in rulings:
        say(ruling.sentence(name), "green" if ruling.passed else "red", error=not ruling.passed)
    return rulings[-1].passed


def rollback(plant_file: PlantFile, area: OneArea = None, reason: Reason = None) -> None:
    """Undo the last move of the champion. Run it again to go further back."""
    plant, area = _open(plant_file, area)
    from plantcast.registry import promotion
    from plantcast.registry.store import Store

    name = plant.model_name(area)
    say(_sentence(name, promotion.rollback(Store(), name, reason)), "green")


def history(plant_file: PlantFile, area: OneArea = None) -> None:
    """Show every move of the champion: who, when, why, and the version before."""
    plant, area = _open(plant_file, area)
    from plantcast.registry.moves import exclusively
    from plantcast.registry.store import Store

    with exclusively(Store(), plant.model_name(area)) as ledger:
        rows = [[move.when, move.kind, move.before, move.version, move.who, move.why] for move in ledger.moves]
    show_table(["When", "Move", "From", "To", "Who", "Why"], rows)


def _open(plant_file: Path, area: str | None) -> tuple["Plant", str]:
    from plantcast.plant_file import load_plant

    plant = load_plant(plant_file)
    return plant, plant.one_area(area)


def _sentence(name: str, move: "Move") -> str:
    replaced = f", in place of version {move.before}" if move.before else ""
    return f"{name} version {move.version} is the champion{replaced}."


COMMANDS = (status, promote, rollback, history)
