"""Summaries of flow runs, as Prefect artifacts that link to MLflow."""

import re
import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from prefect.artifacts import create_markdown_artifact

from .terminal import _cell

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")


class Link(NamedTuple):
    text: str
    address: str


def publish(job: str, subject: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """One table. Artifacts of the same job and subject share a key, under which Prefect shows their history."""
    lines = [_row(headers), "|" + " --- |" * len(headers), *map(_row, rows)]
    heading = f"## {job.capitalize()}: {_escape(subject)}"
    create_markdown_artifact("\n".join([heading, "", *lines]), key=f"plantcast-{job}-{slug(subject)}")


def slug(name: str) -> str:
    """Prefect allows few characters in keys and names. A changed name gets a checksum, so two never share one."""
    safe = re.sub(r"[^a-z0-9-]", "-", name)
    return safe if safe == name else f"{safe}-{zlib.crc32(name.encode()):08x}"


def _row(cells: Sequence[object]) -> str:
    texts = (f"[{_escape(cell.text)}]({cell.address})" if isinstance(cell, Link) else _escape(cell) for cell in cells)
    return f"| {' | '.join(texts)} |"


def _escape(value: object) -> str:
    """Names from the data stay text: never a link, an image, HTML or a table's edge."""
    return _PUNCTUATION.sub(r"\\\g<0>", " ".join(_cell(value).plain.split()))
