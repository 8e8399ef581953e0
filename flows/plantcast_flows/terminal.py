"""What the user sees. Names from the data are printed as plain text, never as markup."""

import logging
import re
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_OPTION = re.compile(r'`([a-z_]+)=(?:True|"(\w+)")?`')


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        style = {logging.WARNING: "yellow", logging.ERROR: "red"}.get(record.levelno, "")
        say(record.getMessage(), style, error=record.levelno >= logging.ERROR)


def show_library_log() -> None:
    logger = logging.getLogger("plantcast")
    logger.setLevel(logging.DEBUG)  # for Prefect's log
    logger.addHandler(_Handler(logging.INFO))
    logger.propagate = False  # or Prefect's console handler would print each line again


def say(message: str, style: str = "", error: bool = False) -> None:
    """The library names options as Python does, and they are shown as on the command line."""
    message = _OPTION.sub(lambda option: f"--{option[1].replace('_', '-')} {option[2] or ''}".rstrip(), message)
    Console(stderr=error, soft_wrap=True).print(_text(message, style))


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for header in headers:
        table.add_column(_text(header), overflow="fold")
    for row in rows:
        table.add_row(*map(cell_text, row))
    console = Console()
    # A log file has no width to fit.
    (console if console.is_terminal else Console(width=200)).print(table)


def cell_text(value: object) -> Text:
    if value is None or value != value:
        return Text("-")
    if isinstance(value, float):
        return Text(f"{value:.3f}" if 0.01 <= abs(value) < 1000 else f"{value:.4g}")
    return _text(f"{value:,}" if isinstance(value, int) else str(value))


def _text(message: str, style: str = "") -> Text:
    return Text(_CONTROL_CHARACTERS.sub("?", message), style)
