"""The linear path's inputs: differences between averages of a column's past or planned values.

A term is a row (column, near, far, stride), which averages the lags from `near` up to `far`.
"""

from itertools import pairwise

import numpy as np
from numba import uint64

from ..compiling import compiled
from ..data.layout import Layout

# Bins widen with the lag: the far past matters only on average.
_OWN_LAGS = (1, 2, 3, 4, 6, 8, 12, 16, 32, 64, 128, 256)
_INPUT_LAGS = (1, 2, 3, 5, 8, 16, 32, 64, 256)
_OBSERVED_LAGS = (1, 4, 16, 64)
_PLAN_LAGS = (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 512, 1024)
_DAYS_BACK = 7


def history_terms(layout: Layout, target: int, width: int) -> np.ndarray:
    """The candidates over the first `width` columns, the target's own first. An empty bin is the level."""
    lags = {target: _OWN_LAGS} | {
        column: _INPUT_LAGS if column < layout.planned_columns.stop else _OBSERVED_LAGS
        for column in range(width)
        if column != target
    }
    bins = [(column, near, far, 1) for column, edges in lags.items() for near, far in pairwise(edges)]
    return np.array([(target, 0, 0, 1), *bins])


def horizon_terms(layout: Layout, target: int, rows: int) -> np.ndarray:
    """A causal filter of each planned tag (stride 0), and the same time on earlier days."""
    planned = range(layout.planned_columns.start, layout.planned_columns.stop)
    edges = [lag for lag in _PLAN_LAGS if lag < layout.horizon] + [layout.horizon]
    terms = [(column, near, far, 0) for column in planned for near, far in pairwise(edges)]

    if day := layout.grid.steps_a_day:
        near = -(-layout.horizon // day) * day  # the whole horizon must look back past the origin
        far = near + _DAYS_BACK * day
        if rows >= 2 * far:
            terms += [(target, near, near + day, day), (target, far - day, far, day)]
            terms += [(column, near, far, day) for column in (*range(len(layout.targets)), *planned)]
    return np.array(terms, dtype=np.int64).reshape(-1, 4)


def history_values(
    inputs: np.ndarray, terms: np.ndarray, origins: np.ndarray, reach: np.ndarray | None = None
) -> np.ndarray:
    """[origins, terms]: each bin's mean less the value at the origin, within plus and minus its `reach`."""
    return _history_values(inputs.T, terms, origins, _unbounded(terms) if reach is None else reach).T


def horizon_values(
    inputs: np.ndarray, terms: np.ndarray, origins: np.ndarray, steps: np.ndarray, reach: np.ndarray | None = None
) -> np.ndarray:
    """[origins, steps, terms]: each bin's change between the origin and the step, within its `reach`."""
    return _horizon_values(inputs.T, terms, origins, steps, _unbounded(terms) if reach is None else reach)


def _unbounded(terms: np.ndarray) -> np.ndarray:
    return np.full(len(terms), np.inf, dtype=np.float32)


@compiled(fastmath={"reassoc"})
def _history_values(columns: np.ndarray, terms: np.ndarray, origins: np.ndarray, reach: np.ndarray) -> np.ndarray:
    values = np.empty((len(terms), len(origins)), dtype=np.float32)
    for index in range(len(terms)):
        series, near, far = columns[terms[index, 0]], terms[index, 1], terms[index, 2]
        for window, origin in enumerate(origins):
            value = present = series[origin]
            if far > near:
                first, stop = max(origin - far + 1, 0), max(origin - near + 1, 0)
                total = (series[0] - present) * np.float32(far - near - (stop - first))
                for row in range(uint64(first), uint64(stop)):  # unsigned, so that it needs no wrap-around check
                    total += series[row] - present
                value = total / np.float32(far - near)
            values[index, window] = min(max(value, -reach[index]), reach[index])
    return values


@compiled()
def _horizon_values(
    columns: np.ndarray, terms: np.ndarray, origins: np.ndarray, steps: np.ndarray, reach: np.ndarray
) -> np.ndarray:
    """Each term is the difference of two places in one table of running sums, which is filled for each origin."""
    width, last_row = steps[-1] + 1, columns.shape[1] - 1
    starts, ends = np.empty((2, len(steps), len(terms)), np.uint32)
    shares, sums_of = np.empty(len(terms), np.float32), np.empty(len(terms), np.int64)
    count = 0
    for index, (column, near, far, stride) in enumerate(terms):
        # The bins of one planned tag share their sums.
        if not (index and stride == 0 == terms[index - 1, 3] and column == terms[index - 1, 0]):
            sums_of[count], count = index, count + 1
        shares[index] = max(stride, 1) / (far - near)
        for place, step in enumerate(steps):
            ends[place, index] = (count - 1) * width + (step if stride else max(step - near, 0))
            starts[place, index] = (count - 1) * width + (0 if stride else max(step - far, 0))

    values, sums = np.empty((len(origins), len(steps), len(terms)), np.float32), np.zeros(count * width)
    for window, origin in enumerate(origins):
        for part in range(count):
            column, near, far, stride = terms[sums_of[part]]
            series, first = columns[column], part * width
            if stride == 0:
                total, present = 0.0, series[origin]
                for step in range(1, width):
                    total += series[uint64(min(origin + step, last_row))] - present
                    sums[uint64(first + step)] = total
                continue
            for step in steps:
                total = 0.0
                for lag in range(near, far, stride):
                    total += series[uint64(max(origin + step - lag, 0))] - series[uint64(max(origin - lag, 0))]
                sums[first + step] = total
        for place in range(len(steps)):
            for index in range(len(terms)):
                value = shares[index] * np.float32(sums[ends[place, index]] - sums[starts[place, index]])
                values[window, place, index] = min(max(value, -reach[index]), reach[index])
    return values
