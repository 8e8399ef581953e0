"""The base forecast: the present level, plus each target's linear path, blended with its analogues."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from ..data.preprocessing import Prepared
from .analogues import Analogues
from .linear import MEMORY, Adapted, LinearPath, knot_shares

# Adaptation is renewed at fixed grid times this far apart. A backtest then shares the work between
# neighbouring origins, and still gives what a single forecast gives.
BLOCK = 64


class BaseForecast(NamedTuple):
    values: np.ndarray  # [origins, horizon, targets], scaled
    recent_error: np.ndarray  # [origins, targets], as a multiple of the training error


def blocks(data: Prepared, origins: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each block's first row, and the places of its origins in `origins`."""
    starts = origins - data.step_numbers[origins] % BLOCK
    order = np.argsort(starts, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(starts[order])) + 1):
        yield int(starts[places[0]]), places


def blend(linear: np.ndarray, analogue: np.ndarray, shares: np.ndarray) -> np.ndarray:
    knots = knot_shares(linear.shape[1], len(shares))
    return linear + np.nan_to_num(analogue - linear) * (knots @ shares[: knots.shape[1]])


def linear_forecast(
    path: LinearPath, data: Prepared, target: int, origins: np.ndarray, adapt: Callable[[int], Adapted]
) -> tuple[np.ndarray, np.ndarray]:
    """[origins, horizon], and each origin's recent error. `adapt` gives the weights as of a row."""
    steps = np.arange(1, data.layout.horizon + 1)
    values, recent_error = np.empty((len(origins), len(steps)), dtype=np.float32), np.empty(len(origins))
    for start, places in blocks(data, origins):
        weights, recent_error[places] = adapt(start)
        values[places] = path.terms.design(data, origins[places], steps).apply(weights)
    return values + data.inputs[origins, target][:, None], recent_error


def analogue_forecast(analogues: Analogues, data: Prepared, target: int, origins: np.ndarray) -> np.ndarray:
    values = np.empty((len(origins), data.layout.horizon), dtype=np.float32)
    for start, places in blocks(data, origins):
        values[places] = analogues.predict(data, target, start, origins[places])
    return values


@dataclass
class Base:
    paths: list[LinearPath]
    analogues: list[Analogues | None]
    adaptation: float
    # Each target's last adaptation, with the rows that it read. Other plans from one origin, and the
    # next origins of its block, read the same rows.
    _remembered: dict[int, tuple[list[np.ndarray], Adapted]] = field(default_factory=dict, init=False, repr=False)

    def predict(self, data: Prepared, origins: np.ndarray) -> BaseForecast:
        forecasts, errors = [], []
        for target, (path, analogues) in enumerate(zip(self.paths, self.analogues, strict=True)):
            values, recent_error = linear_forecast(path, data, target, origins, partial(self._adapt, data, target))
            if analogues:
                values = blend(values, analogue_forecast(analogues, data, target, origins), analogues.shares)
            forecasts.append(values)
            errors.append(recent_error)
        return BaseForecast(np.stack(forecasts, axis=-1).astype(np.float32), np.column_stack(errors))

    def _adapt(self, data: Prepared, target: int, row: int) -> Adapted:
        path = self.paths[target]
        read = path.rows_read(data, target, row)
        last = self._remembered.get(target)
        if last is None or not all(map(np.array_equal, read, last[0])):
            last = self._remembered[target] = read, path.adapted(data, target, row, self.adaptation)
        return last[1]

    def parameters(self) -> int:
        linear = sum(len(path.weights) for path in self.paths)
        return linear + sum(len(each.scales) + len(each.shares) for each in self.analogues if each)

    def history(self) -> int:
        """The rows up to an origin that can change its forecast, lab delays aside."""
        return BLOCK + MEMORY + 2 + max(16, *(path.terms.longest_lag() for path in self.paths))
