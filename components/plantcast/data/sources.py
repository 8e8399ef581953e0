"""From an area's `source` to its records. Training, forecasts and backtests all read through here."""

from ..config import Area
from .layout import read_options
from .reading import Records, read_records


def read_source(area: Area) -> Records:
    return read_records(area.source, read_options(area))
