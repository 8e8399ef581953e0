"""The base forecast: the present level, plus each target's linear path, blended with its analogues."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..data.preprocessing import Prepared
from ..threads import on_one_core
from .analogues import AVERAGED_ROWS, Analogues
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


@dataclass
class Base:
    paths: list[LinearPath]
    analogues: list[Analogues | None]
    adaptation: float
    # Each target's last adaptation, with the rows that it read. Other plans from one origin, and the
    # next origins of its block, read the same rows.
    _remembered: dict[int, tuple[list[np.ndarray], np.ndarray]] = field(default_factory=dict, init=False, repr=False)

    def predict(self, data: Prepared, origins: np.ndarray) -> BaseForecast:
        values = np.empty((len(origins), data.layout.horizon, len(self.paths)), dtype=np.float32)
        recent_error = np.empty((len(origins), len(self.paths)))
        for start, places in blocks(data, origins):
            own = origins[places]
            for target, (path, analogues) in enumerate(zip(self.paths, self.analogues, strict=True)):
                weights = self._adapt(data, target, start)
                forecast = path.forecast(data, target, own, weights)
                if analogues:
                    forecast = blend(forecast, analogues.predict(data, target, start, own), analogues.shares)
                values[places, :, target] = forecast
                recent_error[places, target] = path.recent_error(data, target, start, own, weights)
        return BaseForecast(values, recent_error)

    def _adapt(self, data: Prepared, target: int, row: int) -> np.ndarray:
        path = self.paths[target]
        read = path.rows_read(data, target, row)
        last = self._remembered.get(target)
        if last is None or not all(map(np.array_equal, read, last[0])):
            with on_one_core():
                last = self._remembered[target] = read, path.adapted(data, target, row, self.adaptation)
        return last[1]

    def parameters(self) -> int:
        linear = sum(len(path.weights) for path in self.paths)
        return linear + sum(len(each.scales) + len(each.shares) for each in self.analogues if each)

    def history(self) -> int:
        """The rows up to an origin that can change its forecast, lab delays aside."""
        return BLOCK + MEMORY + 2 + max(*AVERAGED_ROWS, *(path.terms.longest_lag() for path in self.paths))
