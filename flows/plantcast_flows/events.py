"""What flows report to Prefect beside their states: events for automations to act on, and the library's log."""

import logging
from typing import Any

from prefect.context import FlowRunContext
from prefect.events import emit_event
from prefect.logging.handlers import APILogHandler

from plantcast.app.areas import PlantArea

# A worker imports Prefect before a flow's module, which is too late to set PREFECT_LOGGING_EXTRA_LOGGERS.
_handler = APILogHandler()
_handler.addFilter(lambda _: FlowRunContext.get() is not None)
logging.getLogger("plantcast").addHandler(_handler)


def emit(event: str, area: PlantArea, payload: dict[str, Any]) -> None:
    resource = {"prefect.resource.id": f"plantcast.area.{area.model_name}", "prefect.resource.name": area.model_name}
    emit_event(
        f"plantcast.{event}",
        resource | {"plantcast.plant": area.plant.plant, "plantcast.area": area.name},
        payload=payload,
    )
