"""`status`, `promote`, `rollback` and `history`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from plantcast import app

from ..terminal import say, show_table
from .options import OneArea, PlantFile

Reason = Annotated[str | None, typer.Option(help="Why; it is kept in the history.")]


def status(plant_file: PlantFile, as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """Show each area's champion, challenger, scores and health."""
    areas = {area.name: app.status.area_status(area) for area in app.areas.open_areas(plant_file)}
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
    for name, area in areas.items():
        for note in area["notes"]:
            say(f"{name}: {note}", "yellow")


def promote(
    plant_file: PlantFile,
    area: OneArea = None,
    model: Annotated[str, typer.Option(help="challenger or a version number.")] = "challenger",
    force: Annotated[bool, typer.Option("--force", help="Skip the gate. Needs --reason.")] = False,
    reason: Reason = None,
) -> None:
    """Make the challenger the champion, if it beats persistence and the present champion."""
    if not run_gate(plant_file, area, model, force, reason):
        raise typer.Exit(1)


def run_gate(
    plant_file: Path, name: str | None, model: str = "challenger", force: bool = False, reason: str | None = None
) -> bool:
    decisions = app.promotion.promote(area := app.areas.open_area(plant_file, name), model, force, reason)
    for decision in decisions:
        say(decision.sentence(area.model_name), "green" if decision.passed else "red", error=not decision.passed)
    return decisions[-1].passed


def rollback(plant_file: PlantFile, area: OneArea = None, reason: Reason = None) -> None:
    """Undo the last change of champion. Run it again to go further back."""
    change = app.promotion.rollback(opened := app.areas.open_area(plant_file, area), reason)
    replaced = f", in place of version {change.before}" if change.before else ""
    say(f"{opened.model_name} version {change.version} is the champion{replaced}.", "green")


def history(plant_file: PlantFile, area: OneArea = None) -> None:
    """Show every change of champion: who, when, why, and the version before."""
    changes = app.promotion.champion_history(app.areas.open_area(plant_file, area))
    rows = [[each.when, each.kind, each.before, each.version, each.who, each.why] for each in changes]
    show_table(["When", "Move", "From", "To", "Who", "Why"], rows)


COMMANDS = (status, promote, rollback, history)
