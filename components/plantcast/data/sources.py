"""From an area's `source` to its records. Training, forecasts and backtests all read through here."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from ..config import Area, Reading
from ..config.records import Source
from ..errors import ConfigError
from .reading import Records, join_records, refuse_overlaps
from .reading.readers import matching_files, read_database, read_records
from .secrets import read_secret


def read_source(area: Area) -> Records:
    return read_sources(area.sources, area.reading, area.ignore)


def read_sources(sources: Sequence[Source], shared: Reading, ignore: Collection[str] = ()) -> Records:
    return join_sources([_read_one(source, shared) for source in sources], [source.label for source in sources], ignore)


def source_files(area: Area) -> list[Path]:
    return [file for source in area.sources if source.path for file in matching_files(source.path)]


def join_sources(parts: Sequence[Records], labels: Sequence[str], ignore: Collection[str] = ()) -> Records:
    """Every value keeps its own time, so joining cannot show one sooner than it was taken."""
    refuse_overlaps(parts, labels, "Give one of the sources a `prefix`, or `ignore` the tag.", ignore)
    return join_records(parts, labels)


def _read_one(source: Source, shared: Reading) -> Records:
    options = shared.with_source(source.reading_keys)
    if source.path:
        records = read_records(source.path, options)
    else:
        records = read_database(source.label, _url(source), source.table, source.query, options)
    values = records.values
    if shared.timezone:
        values = values.tz_convert(shared.timezone)
    if source.prefix:
        values = values.add_prefix(source.prefix)
    return replace(records, values=values, text_tags=tuple(source.prefix + name for name in records.text_tags))


def _url(source: Source) -> str:
    if source.url_secret:
        return read_secret(source.url_secret)
    if url := os.environ.get(str(source.url_env)):
        return url
    raise ConfigError(f"The environment variable {source.url_env} is not set. Set it to the database's URL.")
