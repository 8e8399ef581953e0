"""What goes into a reader, what every format is turned into, and what comes out."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

SIZE_CURE = "Export fewer tags, a shorter period or a longer interval."


@dataclass(frozen=True)
class ReadOptions:
    """The time column, and the plant file's keys that settle what the data leaves open."""

    time: str
    timezone: str | None = None
    day_first: bool | None = None
    decimal: str | None = None


@dataclass(frozen=True)
class RawTable:
    """Cells not yet interpreted. A column's type may differ from one batch to the next."""

    names: list[str]
    batches: Iterable[list[pa.Array]]
    decimal: str | None = None  # None: text has not shown its decimal mark


@dataclass(frozen=True)
class Records:
    """Float64 tags on a sorted index in which repeated times keep the order of the file."""

    values: pd.DataFrame
    text_tags: tuple[str, ...]
    notes: tuple[str, ...]
