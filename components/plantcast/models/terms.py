"""The linear path's inputs: differences between averages of a column's past or planned values.

A term is a row (column, near, far, stride), which averages the lags from `near` up to `far`.
"""

from itertools import pairwise

import numpy as np
import pandas as pd
from numba import njit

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

    day, rest = divmod(pd.Timedelta("1D"), layout.grid.length)
    if not rest and day >= 4:
        near = -(-layout.horizon // day) * day  # the whole horizon must look back past the origin
        far = near + _DAYS_BACK * day
        if rows >= 2 * far:
            terms += [(target, near, near + day, day), (target, far - day, far, day)]
            terms += [(column, near, far, day) for column in (*range(len(layout.targets)), *planned)]
    return np.array(terms, dtype=np.int64).reshape(-1, 4)


def history_values(inputs: np.ndarray, terms: np.ndarray, origins: np.ndarray) -> np.ndarray:
    """[origins, terms]: each bin's mean less the value at the origin."""
    return _history_values(inputs.T, terms, origins).T


def horizon_values(inputs: np.ndarray, terms: np.ndarray, origins: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """[origins, steps, terms]: each bin's change between the origin and the step."""
    return _horizon_values(inputs.T, terms, origins, steps)


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def _history_values(columns: np.ndarray, terms: np.ndarray, origins: np.ndarray) -> np.ndarray:
    values = np.empty((len(terms), len(origins)), dtype=np.float32)
    for index in range(len(terms)):
        series, near, far = columns[terms[index, 0]], terms[index, 1], terms[index, 2]
        for window, origin in enumerate(origins):
            if far == near:
                values[index, window] = series[origin]
                continue
            stretch = series[max(origin - far + 1, 0) : max(origin - near + 1, 0)]
            present = series[origin]
            total = (series[0] - present) * np.float32(far - near - len(stretch))
            for row in range(len(stretch)):
                total += stretch[row] - present
            values[index, window] = total / (far - near)
    return values


@njit(cache=True, nogil=True)
def _horizon_values(columns: np.ndarray, terms: np.ndarray, origins: np.ndarray, steps: np.ndarray) -> np.ndarray:
    values = np.empty((len(origins), len(steps), len(terms)), dtype=np.float32)
    running = np.zeros(steps[-1] + 1)
    last_row = columns.shape[1] - 1
    for window, origin in enumerate(origins):
        summed = -1
        for index in range(len(terms)):
            column, near, far, stride = terms[index, 0], terms[index, 1], terms[index, 2], terms[index, 3]
            series = columns[column]
            if stride == 0:
                if summed != column:
                    for step in range(1, len(running)):
                        running[step] = running[step - 1] + series[min(origin + step, last_row)] - series[origin]
                    summed = column
                share = 1 / (far - near)
                for place, step in enumerate(steps):
                    values[window, place, index] = share * (running[max(step - near, 0)] - running[max(step - far, 0)])
            else:
                for place, step in enumerate(steps):
                    total = 0.0
                    for lag in range(near, far, stride):
                        total += series[max(origin + step - lag, 0)] - series[max(origin - lag, 0)]
                    values[window, place, index] = total * stride / (far - near)
    return values
