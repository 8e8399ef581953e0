"""What goes into a reader, what every format is turned into, and what comes out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

SIZE_CURE = "Export fewer tags, a shorter period or a longer interval."


@dataclass(frozen=True)
class ReadOptions:
    """The plant file's keys that settle what the data leaves open. None: as the data shows."""

    time: str | None = None
    timezone: str | None = None
    day_first: bool | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    tag: str | None = None
    value: str | None = None
    quality: str | None = None
    good: tuple[str, ...] = ()


@dataclass(frozen=True)
class RawTable:
    """Cells not yet interpreted. A column's type may differ from one batch to the next."""

    names: list[str]
    batches: Iterable[list[pa.Array]]
    decimal: str | None = None  # None: text has not shown its decimal mark
    above: Sequence[str] = ()  # the row over the names, which may tell equal names apart


@dataclass(frozen=True)
class Records:
    """Float64 tags on a sorted index in which repeated times keep the order of the file."""

    values: pd.DataFrame
    text_tags: tuple[str, ...]
    notes: tuple[str, ...]
    time: str = "time"  # the name of the time column
    day_first: bool | None = None  # the order that the dates proved
    unix: bool = False  # the times were counted from 1970, so they are UTC even with no zone
