"""Training a model in this process, with no store."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ..config import Area
from ..config.loader import resolve_area
from ..config.records import Reading, Sources, as_sources
from ..config.section import Section, Tags, validated
from ..data.grid import infer_step
from ..data.reading import Records, records_from_frame
from ..data.sources import read_sources
from ..errors import ConfigError
from ..training import pipeline
from ..training.tracker import Tracker
from .model import Model, Time

_TRAINING_LOGGERS = ("lightning_fabric", "optuna", "pytorch_lightning")


class _Source(Section):
    source: Sources
    ignore: Tags = ()


def fit(records: Any, keys: dict[str, Any], trials: int | None, until: Time, progress: bool) -> Model:
    """`records` is a DataFrame, or whatever the key `source` takes. `keys` are an area's."""
    job, read = job_without_store("fit", records, keys, trials, progress)
    with quiet_libraries():
        result = pipeline.train(job, pipeline.read_and_validate(job, None if until is None else str(until), read))
    assert result.forecaster
    return Model(
        result.forecaster, job.tracker.summary.model_copy, job.area, read if isinstance(records, pd.DataFrame) else None
    )


def job_without_store(
    name: str, records: Any, keys: dict[str, Any], trials: int | None, progress: bool
) -> tuple[pipeline.Job, Records]:
    if "source" in keys or not isinstance(records, pd.DataFrame | str | Path | list | dict):
        raise ConfigError("Give the records as the first argument: a DataFrame, a path or another `source`.")
    is_frame = isinstance(records, pd.DataFrame)
    keys = resolve_area((_keys_of_frame(records) if is_frame else {"source": records}) | keys, trials)
    # A mistake in a key is named before a large file is read.
    reading = validated(Area, {"time": "time", "step": "1h"} | keys).reading
    read = _read(records, keys, reading.model_copy(update={"time": keys.get("time") and reading.time}))
    area = validated(Area, {"time": read.time} | keys | ({} if "step" in keys else {"step": infer_step(read.values)}))
    tracker = Tracker(name, partial(print, file=sys.stderr, flush=True)) if progress else Tracker(name)
    return pipeline.Job(area, tracker), read


def _keys_of_frame(frame: pd.DataFrame) -> dict[str, str]:
    zones = [getattr(dtype, "tz", None) for dtype in (frame.index.dtype, *frame.dtypes)]
    named = [name for zone in zones if (name := getattr(zone, "key", getattr(zone, "zone", None)))]  # zoneinfo or pytz
    is_timed = isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex)
    return ({"time": str(frame.index.name or "time")} if is_timed else {}) | ({"timezone": named[0]} if named else {})


def _read(records: Any, keys: dict[str, Any], reading: Reading) -> Records:
    if isinstance(records, pd.DataFrame):
        return records_from_frame(records, reading)
    given = validated(_Source, {key: keys[key] for key in _Source.model_fields if key in keys})
    read = read_sources(sources := as_sources(given.source), reading, given.ignore)
    # Later reads look for one name of the time column, so a source with another must fail now.
    return read_sources(sources, reading.model_copy(update={"time": read.time}), given.ignore) if sources[1:] else read


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Lightning and Optuna would print several lines for each trial."""
    with ExitStack() as restore, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric|great_expectations")
        for logger in map(logging.getLogger, _TRAINING_LOGGERS):
            restore.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        yield
