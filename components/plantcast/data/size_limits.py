"""The largest table that Plantcast takes. Ten times the salt paper's plant is well inside."""

from ..errors import DataError

MAX_ROWS = 10_000_000
MAX_TAGS = 5_000
MAX_CELLS = 600_000_000
MAX_SHEET_CELLS = 50_000_000  # a workbook is loaded whole, as Python objects
MAX_UNPACKED_BYTES = 1_000_000_000


def check_size(what: str, rows: int, tags: int, fix: str) -> None:
    """Refuse a table past a limit, before it is built."""
    for count, limit, unit in ((tags, MAX_TAGS, "tags"), (rows, MAX_ROWS, "rows"), (rows * tags, MAX_CELLS, "cells")):
        if count > limit:
            raise DataError(f"{what} has {count:,} {unit}; the limit is {limit:,}. {fix}")
