"""When the unit is not running: by the plant file's `running`, `exclude` and `settle`, or as the records show."""

from enum import IntEnum

import numpy as np
import pandas as pd

from ..errors import ConfigError
from .expressions import evaluate
from .reading import parse_time
from .schema import TableSchema


class Operation(IntEnum):
    RUNNING = 0
    STOPPED = 1
    SETTLING = 2
    EXCLUDED = 3


MIN_STOP = 3  # steps; anything shorter is more likely a fault in the records
_NEAR_ZERO = 0.1  # of a tag's median
_FALLEN = 6.0  # interquartile ranges below the median
_SHARE, _MOST = 0.3, 0.7  # of the tags
_LONGEST_RAMP = 200  # steps
_ROUTINE_STOPS, _ROUTINE_INTERVAL = 8, 400  # so many, so few steps apart, are how a batch plant or a well is run


def fit_idle_levels(table: pd.DataFrame, schema: TableSchema) -> np.ndarray:
    """[3, columns]: the levels below which a tag is at zero, has fallen, or is low. NaN where it cannot tell."""
    levels = np.full((3, table.shape[1]), np.nan)
    for column, (tag, series) in enumerate(table.items()):
        values = series.dropna().to_numpy()[:: 1 + len(table) // 10_000]
        if len(values) < 20 or tag in schema.indicators or schema.rules(tag).transform:
            continue
        active = values[np.abs(values) > _NEAR_ZERO * abs(np.median(values))]
        if len(active) and np.median(values):
            least, lower, median, upper = np.quantile(active, [0.05, 0.25, 0.5, 0.75])
            levels[0, column] = _NEAR_ZERO * median if least > 0.25 * median > 0 else np.nan
            levels[1:, column] = (median - _FALLEN * (upper - lower), 2 * lower - upper) if upper > lower else np.nan
    stops = len(periods(_found_stopped(table.to_numpy(), levels, len(schema.targets))))
    return levels * np.nan if stops >= max(_ROUTINE_STOPS, len(table) / _ROUTINE_INTERVAL) else levels


def operation(table: pd.DataFrame, schema: TableSchema, idle_levels: np.ndarray) -> np.ndarray:
    """The state of each row. No state reads a later row."""
    if schema.running:
        # A condition that cannot be evaluated keeps its last value, as a tag that is stored on change does.
        stopped = pd.Series(evaluate(schema.running, schema.in_plant_units(table), "`running`")).ffill().to_numpy() == 0
    else:
        stopped = _found_stopped(table.to_numpy(), idle_levels, len(schema.targets))
    states = stopped * np.int8(Operation.STOPPED)
    for first, stop in periods(stopped, 1 if schema.running else MIN_STOP):
        end = stop + (schema.grid.steps_in(pd.Timedelta(schema.settle)) if schema.settle else 0)
        if not schema.settle:  # until the tags are back
            end += _ramp_length(table.to_numpy()[stop:], table.to_numpy()[(first + stop) // 2], idle_levels)
        states[stop:end] = np.where(stopped[stop:end], Operation.STOPPED, Operation.SETTLING)
    for since, until in schema.exclude:
        start, end = (schema.grid.align(parse_time(each, schema.reading), "`exclude`") for each in (since, until))
        if end < start:
            raise ConfigError(f"`exclude` has a period that ends before it starts: {since} to {until}.")
        whole_day = ":" not in until  # a date alone stands for all of that day
        states[(table.index >= start) & (table.index < end + pd.Timedelta("1D" if whole_day else "1us"))] = (
            Operation.EXCLUDED
        )
    return states


def with_ramps(table: pd.DataFrame, states: np.ndarray, idle_levels: np.ndarray) -> np.ndarray:
    """The rows in which the unit is not running, and those just before a stop in which it was being shut down."""
    marked = states > 0
    for first, stop in periods(states == Operation.STOPPED, MIN_STOP):
        values = table.to_numpy()
        marked[first - _ramp_length(values[:first][::-1], values[(first + stop) // 2], idle_levels) : first] = True
    return marked


def _ramp_length(values: np.ndarray, idle: np.ndarray, levels: np.ndarray) -> int:
    """For how many rows of `values` a tag is still low that had fallen in the `idle` row."""
    is_low = (values[:_LONGEST_RAMP] < levels[2])[:, (np.abs(idle) < levels[0]) | (idle < levels[1])].any(axis=1)
    return int(np.argmin(np.append(is_low, False)))


def went_flat(failed: np.ndarray, can_freeze: np.ndarray) -> np.ndarray:
    """The rows in which most tags that usually move are frozen or faulty together. `failed` is [rows, columns]."""
    return failed[:, can_freeze].sum(axis=1) >= max(2, _MOST * can_freeze.sum())


def periods(marked: np.ndarray, shortest: int = 1) -> list[tuple[int, int]]:
    """The first row of each run of marked rows, and the row after it."""
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2).tolist()
    return [(first, stop) for first, stop in edges if stop - first >= shortest]


def _found_stopped(values: np.ndarray, levels: np.ndarray, targets: int) -> np.ndarray:
    """Many tags are at zero or have fallen. A sister unit's tags do not count unless a target shows it too."""
    stopped = np.zeros(len(values), bool)
    if len(rows := np.flatnonzero((values < levels[0]).any(axis=1))):
        values = values[rows]
        at_zero = np.abs(values) < levels[0]
        idle = at_zero | (values < levels[1])
        count, usable = idle.sum(axis=1), np.count_nonzero(~np.isnan(levels[:2]).all(axis=0))
        in_targets = (idle | np.isnan(values))[:, :targets].any(axis=1)
        stopped[rows] = (
            at_zero.any(axis=1) & (count >= max(2, _SHARE * usable)) & (in_targets | (count >= _MOST * usable))
        )
    return stopped
