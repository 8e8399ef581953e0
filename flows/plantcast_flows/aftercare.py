"""What follows a training run: automatic promotion and retention where asked for, and the summary."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from prefect import get_run_logger

from plantcast.config import Plant
from plantcast.plant_file import load_plant
from plantcast.registry.promotion import promote
from plantcast.registry.retention import prune
from plantcast.registry.store import Store
from plantcast.registry.versions import CHALLENGER, CHAMPION, aliases

from .events import emit
from .failures import explain
from .summaries import publish, version_link
from .terminal import say

if TYPE_CHECKING:
    from .train import Outcome


def after_training(plant_file: str, outcomes: list["Outcome"]) -> None:
    """Call it inside the training flow."""
    plant, store, rows = load_plant(Path(plant_file)), Store(), []
    for outcome in outcomes:
        notes = [note for note in (outcome.error, outcome.note) if note]
        if not outcome.error:
            notes += tend(store, plant, outcome.area)
        link = version_link(store, plant.model_name(outcome.area), outcome.version)
        scores = map(outcome.scores.get, ("test_relative_mae", "test_coverage"))
        rows.append([outcome.area, link, outcome.family, outcome.parameters, *scores, " ".join(notes) or None])
    publish("training", plant, ["Area", "Model", "Network", "Parameters", "Test error", "Coverage", "Notes"], rows)


def tend(store: Store, plant: Plant, area: str) -> list[str]:
    """What was done. A failure here is reported, but does not fail a run whose own work is done."""
    notes: list[str] = []
    for chore in (_promote_automatically, _prune):
        try:
            notes += chore(store, plant, area)
        except Exception as error:
            notes.append(explain(error))
            emit("upkeep.failed", plant, area, {"message": notes[-1]})
    for note in notes:
        get_run_logger().info("%s", note)
        say(note)
    return notes


def _promote_automatically(store: Store, plant: Plant, area: str) -> Iterator[str]:
    settings, name = plant.area(area), plant.model_name(area)
    if not settings.promotion.automatic:
        return
    if (known := aliases(store, name)).get(CHALLENGER) in (None, known.get(CHAMPION)):
        return
    for ruling in promote(store, name, settings, automatic=True):
        if ruling.passed:
            emit("champion.promoted", plant, area, {"version": ruling.version, "reason": ruling.reason})
        yield ruling.sentence(name)


def _prune(store: Store, plant: Plant, area: str) -> Iterator[str]:
    if any(pruned := prune(store, plant, area)):
        counts = ", ".join(f"{kind}: {count}" for kind, count in pruned._asdict().items() if count)
        yield f"Pruned from {plant.model_name(area)}: {counts}."
