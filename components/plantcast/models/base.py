"""The base forecast: the present level, plus each target's linear path, blended with its analogues."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..data.preprocessing import Prepared
from .analogues import Analogues
from .linear import MEMORY, LinearPath, knot_shares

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
    path: LinearPath, data: Prepared, target: int, origins: np.ndarray, adaptation: float
) -> tuple[np.ndarray, np.ndarray]:
    """[origins, horizon], and each origin's recent error."""
    steps = np.arange(1, data.layout.horizon + 1)
    values, recent_error = np.empty((len(origins), len(steps)), dtype=np.float32), np.empty(len(origins))
    for start, places in blocks(data, origins):
        weights, recent_error[places] = path.adapted(data, target, start, adaptation)
        values[places] = path.terms.design(data, origins[places], steps).apply(weights)
    return values + data.inputs[origins, target][:, None], recent_error


def analogue_forecast(analogues: Analogues, data: Prepared, target: int, origins: np.ndarray) -> np.ndarray:
    values = np.empty((len(origins), data.layout.horizon), dtype=np.float32)
    for start, places in blocks(data, origins):
        values[places] = analogues.predict(data, target, start, origins[places])
    return values


class Base(NamedTuple):
    paths: list[LinearPath]
    analogues: list[Analogues | None]
    adaptation: float

    def predict(self, data: Prepared, origins: np.ndarray) -> BaseForecast:
        forecasts, errors = [], []
        for target, (path, analogues) in enumerate(zip(self.paths, self.analogues, strict=True)):
            values, recent_error = linear_forecast(path, data, target, origins, self.adaptation)
            if analogues:
                values = blend(values, analogue_forecast(analogues, data, target, origins), analogues.shares)
            forecasts.append(values)
            errors.append(recent_error)
        return BaseForecast(np.stack(forecasts, axis=-1).astype(np.float32), np.column_stack(errors))

    def parameters(self) -> int:
        linear = sum(len(path.weights) for path in self.paths)
        return linear + sum(len(each.scales) + len(each.shares) for each in self.analogues if each)

    def history(self) -> int:
        """The rows up to an origin that can change its forecast, lab delays aside."""
        return BLOCK + MEMORY + 1 + max(16, *(path.terms.longest_lag() for path in self.paths))
