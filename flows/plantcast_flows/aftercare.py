"""What follows a training run: its summary."""

from pathlib import Path
from typing import TYPE_CHECKING

from plantcast.plant_file import load_plant
from plantcast.registry.links import version_page
from plantcast.registry.store import Store

from .summaries import Link, publish

if TYPE_CHECKING:
    from .train import Outcome


def after_training(plant_file: str, outcomes: list["Outcome"]) -> None:
    """Call it inside the training flow."""
    plant, store, rows = load_plant(Path(plant_file)), Store(), []
    for outcome in outcomes:
        link = None
        if outcome.version:
            link = Link(
                f"version {outcome.version}", version_page(store, plant.model_name(outcome.area), outcome.version)
            )
        scores = map(outcome.scores.get, ("test_relative_mae", "test_coverage"))
        rows.append([outcome.area, link, outcome.family, outcome.parameters, *scores, outcome.error or outcome.note])
    publish(
        "training", plant.plant, ["Area", "Model", "Network", "Parameters", "Test error", "Coverage", "Notes"], rows
    )
