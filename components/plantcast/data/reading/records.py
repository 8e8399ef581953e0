"""The raw table that every format is turned into, and the records that reading gives."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import pandas as pd
import pyarrow as pa

from ...errors import DataError

SIZE_FIX = "Export fewer tags, a shorter period or a longer interval."


class NoRecordsError(DataError):
    """A sheet of notes, or such a file in an archive, is passed over for this reason and for no other."""


@dataclass(frozen=True)
class RawTable:
    """Cells not yet interpreted. A column's type may differ from one batch to the next."""

    names: list[str]
    batches: Iterable[list[pa.Array]]
    decimal: str | None = None  # None: text has not shown its decimal mark
    above: Sequence[Sequence[str]] = ()  # the rows over the names, which may tell equal names apart
    is_ordered: bool = True  # the order of the rows is that in which they were written


@dataclass(frozen=True)
class Records:
    """Float64 tags on a sorted index in which repeated times keep the order of the file."""

    values: pd.DataFrame
    text_tags: tuple[str, ...]
    notes: tuple[str, ...]
    time: str | tuple[str, ...] = "time"  # the name of the time column, or of its parts
    day_first: bool | None = None  # the order that the dates proved
    unix: bool = False  # the times were counted from 1970, so they are UTC even with no zone
    words: dict[float, str] = field(default_factory=dict)  # by their codes, for the text tags among `values`
    units: dict[str, str] = field(default_factory=dict)  # of the tags whose cells carried one
    keys: tuple[str, ...] = ()  # the columns that made up the tags' names
