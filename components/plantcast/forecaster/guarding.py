"""Widening a forecast's interval for what its records leave in doubt, and keeping it physically possible."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ..data.preprocessing import ModelInputs
from ..data.sensor_faults import Verdict
from .intervals import Intervals, PointForecast
from .point_model import PointModel
from .status import STATUSES, Condition

_MAX_LATE_TAGS = 5
_SET_ASIDE, _JUMP = 2.0, 4.0  # in ordinary changes of a target
_UNCONFIRMED = 4.0  # in half widths of the first step's interval


class GuardedForecast(NamedTuple):
    """[origins, horizon, targets], but for the last two."""

    values: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    statuses: np.ndarray  # [origins], as indices of STATUSES
    unconfirmed_rows: np.ndarray  # [origins, targets]: a last reading that the cleaning set aside, or -1


def guard_forecast(
    model: PointModel, intervals: Intervals, condition: Condition, data: ModelInputs, first: int, points: PointForecast
) -> GuardedForecast:
    """`data` starts at row `first` of the condition's table."""
    values, half = points.values, intervals.margins(points)
    for index in np.flatnonzero(condition.is_late.any(axis=1) & (condition.states == 0)).tolist():
        shifts = _shifts_from_late_tags(model, condition, data, first, index)
        half[:, index] = np.hypot(half[:, index], ndtri(0.5 + intervals.level / 2) * shifts)
    # What the controls did just before the first record is still to show, and could be anything.
    unseen = 0.5 * model.preprocessor.statistics.spread[: values.shape[2]] * condition.is_short[:, None, None]
    half = np.hypot(half, ndtri(0.5 + intervals.level / 2) * unseen)
    lower, upper, count = values - half[0], values + half[1], values.shape[2]

    # A target's last reading may be real, although the forecast does not start from it.
    raw, targets, rows = condition.screened.raw.to_numpy(), np.arange(count), condition.good_rows[:, :count]
    is_doubted = (condition.verdicts[:, :count] == Verdict.UNCONFIRMED) & (condition.doubtful_rows[:, :count] > rows)
    rows = np.where(is_doubted, condition.doubtful_rows[:, :count], rows)
    latest, statistics = np.where(rows < 0, np.nan, raw[rows, targets]), model.preprocessor.statistics
    ordinary = np.maximum(statistics.jitter, 0.05 * statistics.spread)[:count]
    gaps, jumps = latest - points.levels, np.abs(latest - _readings_before(raw, rows))
    is_set_aside = np.abs(gaps) > _SET_ASIDE * ordinary
    is_surprising = is_set_aside & (np.abs(gaps) > _UNCONFIRMED * half[:, :, 0].mean(axis=0)) & ~is_doubted
    both = np.where(is_doubted | is_surprising, gaps, 0)[:, None]
    lower, upper = lower + both.clip(max=0), upper + both.clip(min=0)
    sensors = condition.guard.sensors[:count]
    is_outside = ((latest < sensors["low"]) | (latest > sensors["high"])) & (jumps > ordinary)
    reached = np.where(is_doubted | is_set_aside | is_outside | (jumps > _JUMP * ordinary), latest, np.nan)
    lower[:, 0], upper[:, 0] = np.fmin(lower[:, 0], reached), np.fmax(upper[:, 0], reached)

    # No model has seen a unit that is down, so the forecast repeats what it reads, and the interval spans a restart.
    if (is_down := condition.states > 0).any():
        now = raw[(condition.origins[:, None] - data.schema.delays[:count]).clip(0), targets]
        latest = np.where(is_down[:, None], now, latest)
        idle = np.where(is_down[:, None], now, np.nan)[:, None]
        values, lower, upper = np.where(np.isnan(idle), values, idle), np.fmin(lower, idle), np.fmax(upper, idle)
        lower[is_down], upper[is_down] = (
            np.fmin(lower[is_down], sensors["low"]),
            np.fmax(upper[is_down], sensors["high"]),
        )

    bounds = condition.guard.bounds(latest)[:, :, None]
    statuses = np.maximum(condition.statuses, STATUSES.index("unconfirmed") * is_surprising.any(axis=1))
    return GuardedForecast(
        values.clip(*bounds), lower.clip(*bounds), upper.clip(*bounds), statuses, np.where(is_surprising, rows, -1)
    )


def _readings_before(raw: np.ndarray, rows: np.ndarray) -> np.ndarray:
    found = np.empty(rows.shape)
    for target, wanted in enumerate(rows.T):
        measured = np.flatnonzero(~np.isnan(raw[:, target]))
        found[:, target] = (
            raw[measured[(measured.searchsorted(wanted) - 1).clip(0)], target] if len(measured) else np.nan
        )
    return found


def _shifts_from_late_tags(
    model: PointModel, condition: Condition, data: ModelInputs, first: int, index: int
) -> np.ndarray:
    """[horizon, targets]: how far the forecast moves if each late tag has changed as much as it usually would have."""
    origin, horizon = condition.origins[index] - first, data.schema.horizon
    start = max(origin + 1 - model.history, 0)
    rows, last = slice(start, origin + horizon + 1), origin - start
    window = replace(data.since(start), inputs=data.inputs[rows].copy(order="F"), labels=data.labels[rows])
    unchanged, variances = model.predict(window, np.array([last])).values[0], 0.0
    for place in np.flatnonzero(condition.is_late[index])[:_MAX_LATE_TAGS]:
        column, age = condition.columns[place], int(np.clip(condition.ages[index, place], 1, last + 1))
        inputs, known = window.inputs.copy(order="F"), window.inputs[: last + 1 - age, column]
        # With too little past to tell, it could be anywhere in its range.
        change = np.sqrt(np.square(known[age:] - known[:-age]).mean()) if len(known) > 3 * age + 20 else 1.4
        inputs[last + 1 - age : last + 1, column] += change * np.sqrt(np.arange(1, age + 1) / age)
        variances += (model.predict(replace(window, inputs=inputs), np.array([last])).values[0] - unchanged) ** 2
    return np.sqrt(variances)
