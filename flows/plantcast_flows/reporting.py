"""What flows report to Prefect beside their states: summaries as artifacts, events, and the library's log."""

import logging
import re
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from prefect.artifacts import create_markdown_artifact
from prefect.context import FlowRunContext
from prefect.events import emit_event
from prefect.logging.handlers import APILogHandler

from plantcast.app.areas import PlantArea

from .terminal import cell_text

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# A worker imports Prefect before a flow's module, which is too late to set PREFECT_LOGGING_EXTRA_LOGGERS.
_handler = APILogHandler()
_handler.addFilter(lambda _: FlowRunContext.get() is not None)
logging.getLogger("plantcast").addHandler(_handler)


class Link(NamedTuple):
    text: str
    address: str


def version_link(area: PlantArea, number: int | None) -> Link | None:
    return Link(f"version {number}", area.registered.page(number)) if number else None


def publish(job: str, areas: Sequence[PlantArea], headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """One table. Prefect shows the history of artifacts that share a key."""
    subject = areas[0].model_name if len(areas) == 1 else areas[0].plant.plant
    lines = [f"## {job.capitalize()}: {_escape(subject)}", "", _row(headers), "|" + " --- |" * len(headers)]
    create_markdown_artifact("\n".join([*lines, *map(_row, rows)]), key=f"plantcast-{job}-{slug(subject)}")


def slug(name: str) -> str:
    """Prefect allows few characters in keys and names. A changed name gets a checksum, so two never share one."""
    safe = re.sub(r"[^a-z0-9-]", "-", name)
    return safe if safe == name else f"{safe}-{zlib.crc32(name.encode()):08x}"


def _row(cells: Sequence[object]) -> str:
    texts = (f"[{_escape(cell.text)}]({cell.address})" if isinstance(cell, Link) else _escape(cell) for cell in cells)
    return f"| {' | '.join(texts)} |"


def _escape(value: object) -> str:
    """Names from the data stay text: never a link, an image, HTML or a table's edge."""
    return _PUNCTUATION.sub(r"\\\g<0>", " ".join(cell_text(value).plain.split()))


def emit(event: str, area: PlantArea, payload: dict[str, Any]) -> None:
    resource = {"prefect.resource.id": f"plantcast.area.{area.model_name}", "prefect.resource.name": area.model_name}
    resource |= {"plantcast.plant": area.plant.plant, "plantcast.area": area.name}
    emit_event(f"plantcast.{event}", resource, payload=payload)
