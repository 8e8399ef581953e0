"""The linear model's inputs: differences between averages of a column's past or planned values.

A term is a row (column, near, far, stride), which averages the lags from `near` up to `far`. A history term of
stride 0 is the target's running median number `near`, over `far` rows. Weights are shared across the horizon:
a history term has one weight at each of a few knots, and a horizon term has one in all.
"""

from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numba import njit, uint64

from ...data.preprocessing import ModelInputs
from ...data.schema import TableSchema
from ...utils.numba_cache import compiled
from ..medians import WINDOWS, running_medians
from .least_squares import Design

# Bins widen with the lag: the far past matters only on average.
_OWN_LAGS = (1, 2, 3, 4, 6, 8, 12, 16, 32, 64, 128, 256)
_INPUT_LAGS = (1, 2, 3, 5, 8, 16, 32, 64, 256)
_GIVEN_LAGS = (1, 2, 3, 5, 8, 16, 32, 64, 128, 256)
_OBSERVED_LAGS = (1, 4, 16, 64)
_PLAN_LAGS = (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 512, 1024)
_DAYS_BACK = 7
KNOTS = 5
_FITTED_STEPS = 24
_NO_MEDIANS = np.empty((0, 0), np.float32)


def history_terms(data: ModelInputs, target: int, with_medians: bool) -> np.ndarray:
    """The candidates, the target's own first. An empty bin is the level."""
    lags: dict[int, tuple[int, ...]] = {target: _OWN_LAGS} | {
        column: _INPUT_LAGS if column < data.schema.planned_columns.stop else _OBSERVED_LAGS
        for column in range(data.inputs.shape[1])
        if column != target
    }
    lags |= dict.fromkeys(data.given, _GIVEN_LAGS)
    bins = [(column, near, far, 1) for column, edges in lags.items() for near, far in pairwise(edges)]
    medians = [(target, index, window, 0) for index, window in enumerate(WINDOWS) if with_medians]
    own = len(_OWN_LAGS) - 1
    return np.array([(target, 0, 0, 1), *bins[:own], *medians, *bins[own:]])


def medians_for(data: ModelInputs, terms: np.ndarray) -> np.ndarray:
    """The running medians that these history terms read."""
    columns = terms[terms[:, 3] == 0, 0]
    return running_medians(data, int(columns[0])) if len(columns) else _NO_MEDIANS


def horizon_terms(schema: TableSchema, target: int, rows: int, given: list[int]) -> np.ndarray:
    """A causal filter of each `given` column (stride 0), and the same time on earlier days."""
    planned = range(schema.planned_columns.start, schema.planned_columns.stop)
    edges = [lag for lag in _PLAN_LAGS if lag < schema.horizon] + [schema.horizon]
    terms = [(column, near, far, 0) for column in given for near, far in pairwise(edges)]

    if day := schema.grid.steps_a_day:
        near = -(-schema.horizon // day) * day  # the whole horizon must look back past the origin
        far = near + _DAYS_BACK * day
        if rows >= 2 * far:
            terms += [(target, near, near + day, day), (target, far - day, far, day)]
            terms += [(column, near, far, day) for column in (*range(len(schema.targets)), *planned)]
    return np.array(terms, dtype=np.int64).reshape(-1, 4)


def history_values(
    inputs: np.ndarray,
    terms: np.ndarray,
    origins: np.ndarray,
    clip_bounds: np.ndarray | None = None,
    medians: np.ndarray = _NO_MEDIANS,
) -> np.ndarray:
    """[origins, terms]: each bin's mean less the value at the origin, within plus and minus its `clip_bounds`."""
    return _history_values(
        inputs.T, medians, terms, origins, _unbounded(terms) if clip_bounds is None else clip_bounds
    ).T


def horizon_values(
    inputs: np.ndarray, terms: np.ndarray, origins: np.ndarray, steps: np.ndarray, clip_bounds: np.ndarray | None = None
) -> np.ndarray:
    """[origins, steps, terms]: each bin's change between the origin and the step, within its `clip_bounds`."""
    return _horizon_values(
        inputs.T, terms, origins, steps, _unbounded(terms) if clip_bounds is None else clip_bounds, None
    ).T


@compiled()
def weighted_sum(
    columns: np.ndarray,
    medians: np.ndarray,
    past_terms: np.ndarray,
    ahead_terms: np.ndarray,
    clip_bounds: np.ndarray,
    weights: np.ndarray,
    shares: np.ndarray,
    origins: np.ndarray,
    steps: np.ndarray,
) -> np.ndarray:
    """[origins, steps]. `weights` are the history terms' at each knot of `shares`, and then the horizon terms'."""
    count, knots = len(past_terms), shares.shape[1]
    total = _horizon_values(columns, ahead_terms, origins, steps, clip_bounds[count:], weights[knots * count :])[0]
    history = _history_values(columns, medians, past_terms, origins, clip_bounds[:count])
    for knot in range(knots):
        at_knot = np.zeros(len(origins), np.float32)
        for index in range(count):
            _add_multiple(at_knot, weights[knot * count + index], history[index])
        for place, step in enumerate(steps):
            if shares[step - 1, knot]:
                _add_multiple(total[place], shares[step - 1, knot], at_knot)
    return total.T


@njit(inline="always")
def _add_multiple(total: np.ndarray, factor: float, values: np.ndarray) -> None:
    for index in range(len(total)):
        total[index] += np.float32(factor) * values[index]


def _unbounded(terms: np.ndarray) -> np.ndarray:
    return np.full(len(terms), np.inf, dtype=np.float32)


@compiled(fastmath={"reassoc"})
def _history_values(
    columns: np.ndarray, medians: np.ndarray, terms: np.ndarray, origins: np.ndarray, clip_bounds: np.ndarray
) -> np.ndarray:
    values = np.empty((len(terms), len(origins)), dtype=np.float32)
    for index in range(len(terms)):
        series, near, far = columns[terms[index, 0]], terms[index, 1], terms[index, 2]
        for window, origin in enumerate(origins):
            value = present = series[origin]
            if not terms[index, 3]:
                value = medians[near, origin] - present
            elif far > near:
                first, stop = max(origin - far + 1, 0), max(origin - near + 1, 0)
                total = (series[0] - present) * np.float32(far - near - (stop - first))
                for row in range(uint64(first), uint64(stop)):  # unsigned, so that it needs no wrap-around check
                    total += series[row] - present
                value = total / np.float32(far - near)
            values[index, window] = min(max(value, -clip_bounds[index]), clip_bounds[index])
    return values


@compiled()
def _horizon_values(
    columns: np.ndarray,
    terms: np.ndarray,
    origins: np.ndarray,
    steps: np.ndarray,
    clip_bounds: np.ndarray,
    weights: np.ndarray | None,
) -> np.ndarray:
    """[terms, steps, origins], or with `weights` only their sum. Each value is the difference of two running sums."""
    values = np.zeros((len(terms) if weights is None else 1, len(steps), len(origins)), np.float32)
    sums, last_row = np.zeros((steps[-1] + 1, len(origins))), columns.shape[1] - 1
    for index, (column, near, far, stride) in enumerate(terms):
        series = columns[column]
        if stride:
            for step in steps:
                for window, origin in enumerate(origins):
                    total = 0.0
                    for lag in range(near, far, stride):
                        total += series[uint64(max(origin + step - lag, 0))] - series[uint64(max(origin - lag, 0))]
                    sums[step, window] = total
        elif not (index and terms[index - 1, 3] == 0 and terms[index - 1, 0] == column):  # a tag's bins share sums
            present = series[origins]
            for step in range(1, len(sums)):
                for window in range(len(origins)):
                    change = series[uint64(min(origins[window] + step, last_row))] - present[window]
                    sums[step, window] = sums[step - 1, window] + change
        share, most = np.float32(max(stride, 1) / (far - near)), clip_bounds[index]
        into, weight = (index, np.float32(1)) if weights is None else (0, np.float32(weights[index]))
        for place, step in enumerate(steps):
            end, start = (step, 0) if stride else (step - near, max(step - far, 0))
            for window in range(len(origins) if end > 0 else 0):
                value = share * np.float32(sums[uint64(end), window] - sums[uint64(start), window])
                values[uint64(into), uint64(place), window] += weight * min(max(value, -most), most)
    return values


@cache
def knot_weights(horizon: int, knots: int) -> np.ndarray:
    """[horizon, knots]: interpolation between knots that lie closer together at the near end."""
    knots = min(knots, horizon)
    position = np.sqrt(np.arange(1, horizon + 1))
    places = np.linspace(1, position[-1], knots)
    return np.column_stack([np.interp(position, places, one) for one in np.eye(knots)]).astype(np.float32)


@cache
def fitted_steps(horizon: int) -> np.ndarray:
    """Neighbouring steps say nearly the same, so a long horizon is fitted on a sample of them."""
    if horizon <= _FITTED_STEPS:
        return np.arange(1, horizon + 1)
    return np.unique(np.round(np.linspace(1, np.sqrt(horizon), _FITTED_STEPS) ** 2).astype(int))


class LagFeatures(NamedTuple):
    history_terms: np.ndarray
    horizon_terms: np.ndarray
    clip_bounds: np.ndarray  # each term is clipped to plus and minus this

    def design(self, data: ModelInputs, origins: np.ndarray, steps: np.ndarray) -> Design:
        count = len(self.history_terms)
        history = history_values(
            data.inputs, self.history_terms, origins, self.clip_bounds[:count], medians_for(data, self.history_terms)
        )
        horizon = horizon_values(data.inputs, self.horizon_terms, origins, steps, self.clip_bounds[count:])
        return Design(history, horizon, knot_weights(data.schema.horizon, KNOTS)[steps - 1])

    def changes(self, data: ModelInputs, origins: np.ndarray, steps: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """[origins, steps]: the design times `weights`, without building the design."""
        medians, shares = medians_for(data, self.history_terms), knot_weights(data.schema.horizon, KNOTS)
        return weighted_sum(data.inputs.T, medians, *self, weights, shares, origins, steps)

    def longest_lag(self) -> int:
        return int(max(self.history_terms[:, 2].max(initial=0), self.horizon_terms[:, 2].max(initial=0)))


def measured_changes(
    data: ModelInputs, target: int, origins: np.ndarray, steps: np.ndarray, last_row: int
) -> np.ndarray:
    """[origins, steps]: the measurement less the level at the origin; NaN if missing or past `last_row`."""
    rows = origins[:, None] + steps
    changes = data.labels[:, target].take(rows, mode="clip") - data.inputs[origins, target][:, None]
    changes[rows > last_row] = np.nan
    return changes


def absolute_error_importance(errors: np.ndarray, typical_error: np.ndarray) -> np.ndarray:
    """Weights under which least squares pulls like absolute error, so that spikes do not steer."""
    return 1 / np.fmax(np.abs(errors), 0.7 * typical_error)


def typical_error(errors: np.ndarray) -> np.ndarray:
    """The mean absolute error at each step, drawn to the overall one where few were measured."""
    sizes, counts = np.nansum(np.abs(errors), axis=0), np.count_nonzero(~np.isnan(errors), axis=0)
    overall = max(sizes.sum() / max(counts.sum(), 1), 1e-6)
    return ((sizes + overall) / (counts + 1)).astype(np.float32)
