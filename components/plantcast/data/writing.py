"""Writing tables for people and programs."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ..config.records import Sources, as_sources
from ..errors import ConfigError
from ..utils.files import replacing
from .reading.readers import matching_files

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Sieve cuts such as +150um and -45 um are common tag names, and call nothing in a spreadsheet.
_FORMULA = re.compile(r"[=@\t\r]|[+-](?!\d[\w .,%]*$)")


def as_text(name: str) -> str:
    """A name that a spreadsheet would run gets the leading apostrophe that keeps it text."""
    return f"'{name}" if _FORMULA.match(name) else name


def check_output(path: Path, inputs: Iterable[Sources | None]) -> None:
    """Before any work is done: the file can be written, and is not one that the command reads."""
    if path.is_dir() or not path.absolute().parent.is_dir():
        raise ConfigError(f"Cannot write {path}: it must be a file in a folder that exists.")
    patterns = [source.path for given in inputs if given for source in as_sources(given) if source.path]
    files = [file for pattern in patterns for file in matching_files(pattern)]
    if path.is_file() and _is_database(path):
        raise ConfigError(f"{path} is a SQLite database and would be overwritten. Choose another `out=`.")
    if path.exists() and any(file.exists() and path.samefile(file) for file in files):
        raise ConfigError(f"{path} is an input and would be overwritten. Choose another `out=`.")
    for pattern in patterns:
        if not pattern.exists() and path.resolve().match(str(pattern.resolve())):
            raise ConfigError(f"{path} would be read as part of the source {pattern}. Choose another `out=`.")


def _is_database(path: Path) -> bool:
    """Whichever variable or secret names it as a source, no output of ours may replace one."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"
    return False


def write_records(values: pd.DataFrame, path: Path) -> None:
    """`time` in ISO form, then the tags."""
    write_csv(
        values.set_axis(values.index.map(pd.Timestamp.isoformat)).reset_index(names="time", allow_duplicates=True), path
    )


def write_csv(table: pd.DataFrame, path: Path) -> None:
    texts = table.select_dtypes(["str", "object"])
    table = table.assign(
        **{name: column.map({each: as_text(each) for each in column.unique()}) for name, column in texts.items()}
    )
    with replacing(path) as unfinished:
        table.rename(columns=as_text).to_csv(unfinished, index=False)


def write_figure(figure: "Figure", path: Path) -> None:
    with replacing(path) as unfinished:
        figure.savefig(unfinished, dpi=110)
