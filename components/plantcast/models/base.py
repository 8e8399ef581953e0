"""The base forecast: the present level, plus each target's linear path, blended with its analogues."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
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


def blocks(data: Prepared, origins: np.ndarray) -> Iterable[tuple[int, np.ndarray]]:
    """Each block's first row, and the places of its origins in `origins`."""
    places: dict[int, list[int]] = {}
    for place, start in enumerate((origins - data.step_numbers[origins] % BLOCK).tolist()):
        places.setdefault(start, []).append(place)
    return {start: np.array(each) for start, each in places.items()}.items()


def blend(linear: np.ndarray, analogue: np.ndarray, shares: np.ndarray) -> np.ndarray:
    knots = knot_shares(linear.shape[1], len(shares))
    return linear + np.nan_to_num(analogue - linear) * (knots @ shares[: knots.shape[1]])


@dataclass
class Base:
    paths: list[LinearPath]
    analogues: list[Analogues | None]
    adaptation: float
    # The last adaptation, with the rows that it read. Other plans from one origin, and the
    # next origins of its block, read the same rows.
    _remembered: tuple[list[bytes], list[np.ndarray]] | None = field(default=None, init=False, repr=False)

    def predict(self, data: Prepared, origins: np.ndarray) -> BaseForecast:
        values = np.empty((len(origins), data.layout.horizon, len(self.paths)), dtype=np.float32)
        recent_error = np.empty((len(origins), len(self.paths)))
        for start, places in blocks(data, origins):
            own, adapted = origins[places], self._adapt(data, start)
            for target, (path, analogues, weights) in enumerate(zip(self.paths, self.analogues, adapted, strict=True)):
                forecast = path.forecast(data, target, own, weights)
                if analogues:
                    forecast = blend(forecast, analogues.predict(data, target, start, own), analogues.shares)
                values[places, :, target] = forecast
                recent_error[places, target] = path.recent_error(data, target, start, own, weights)
        return BaseForecast(values, recent_error)

    def _adapt(self, data: Prepared, row: int) -> list[np.ndarray]:
        """Each target's weights."""
        read, last = self._rows_read(data, row), self._remembered
        if last is None or read != last[0]:
            with on_one_core():
                weights = [path.adapted(data, target, row, self.adaptation) for target, path in enumerate(self.paths)]
            last = self._remembered = read, weights
        return last[1]

    def _rows_read(self, data: Prepared, row: int) -> list[bytes]:
        """All that adaptation depends on. As bytes, NaN equals NaN."""
        delays = data.layout.delays[: len(self.paths)].tolist()
        first = max(row - max(delays) - 1 - MEMORY - self._longest_lag, 0)
        labels = [data.labels[first : max(row + 1 - delay, 0), target] for target, delay in enumerate(delays)]
        return [each.tobytes() for each in (data.inputs.T[self._columns, first : max(row + 1, 0)], *labels)]

    @cached_property
    def _columns(self) -> np.ndarray:
        used = [terms[:, 0] for path in self.paths for terms in (path.terms.history_terms, path.terms.horizon_terms)]
        return np.union1d(np.arange(len(self.paths)), np.concatenate(used))

    def parameters(self) -> int:
        linear = sum(len(path.weights) for path in self.paths)
        return linear + sum(len(each.scales) + len(each.shares) for each in self.analogues if each)

    def history(self) -> int:
        """The rows up to an origin that can change its forecast, lab delays aside."""
        return BLOCK + MEMORY + 2 + max(*AVERAGED_ROWS, self._longest_lag)

    @cached_property
    def _longest_lag(self) -> int:
        return max(path.terms.longest_lag() for path in self.paths)
