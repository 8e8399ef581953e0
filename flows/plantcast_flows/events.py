"""Prefect events about an area, for automations to act on."""

from typing import Any

from prefect.events import emit_event

from plantcast.config import Plant


def emit(event: str, plant: Plant, area: str, payload: dict[str, Any]) -> None:
    name = plant.model_name(area)
    resource = {"prefect.resource.id": f"plantcast.area.{name}", "prefect.resource.name": name}
    emit_event(
        f"plantcast.{event}", resource | {"plantcast.plant": plant.plant, "plantcast.area": area}, payload=payload
    )
