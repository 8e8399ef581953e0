"""Random signals and simple dynamics that both plants are built from."""

import numpy as np
from scipy.signal import lfilter, lfilter_zi


def drift(rng: np.random.Generator, length: int, memory: float) -> np.ndarray:
    """A stationary wander of unit deviation that forgets its past in about `memory` records."""
    keep = np.exp(-1 / memory)
    start = [keep * rng.standard_normal()]
    return lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.standard_normal(length), zi=start)[0]


def lag(values: np.ndarray, records: float) -> np.ndarray:
    """A first-order lag, at rest before the first record."""
    keep = np.exp(-1 / records)
    system = [1 - keep], [1, -keep]
    return lfilter(*system, values, zi=lfilter_zi(*system) * values[0])[0]


def spells(rng: np.random.Generator, length: int, rate: float, duration: float) -> np.ndarray:
    """A mask of runs that start `rate` times a record and last `duration` records on average."""
    mask = np.zeros(length, dtype=bool)
    count = rng.poisson(rate * length)
    for start, run in zip(rng.integers(length, size=count), rng.geometric(1 / duration, count), strict=True):
        mask[start : start + run] = True
    return mask


def delay(values: np.ndarray, records: int) -> np.ndarray:
    """A dead time, filled with the first value."""
    return np.pad(values, (records, 0), mode="edge")[: len(values)]


def steps(rng: np.random.Generator, length: int, hold: float) -> np.ndarray:
    """Levels of unit deviation, each held for `hold` records on average."""
    level = np.cumsum(rng.random(length) < 1 / hold)
    return rng.standard_normal(level[-1] + 1)[level]
