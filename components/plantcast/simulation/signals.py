"""What both plants are built from: random signals, simple dynamics and measurement faults."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter, lfilter_zi

OUTLIER_DEVIATIONS = (6.0, 15.0)  # the size of an outlier, in deviations of the noise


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


def random_runs(rng: np.random.Generator, length: int, rate: float, duration: float) -> np.ndarray:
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


@dataclass(frozen=True)
class Faults:
    """Rates are events per record, and lengths are mean numbers of records."""

    outlier_rate: float = 0.0
    gap_rate: float = 0.0
    gap_length: float = 1.0
    freeze_rate: float = 0.0
    freeze_length: float = 1.0


def measure(
    truth: np.ndarray,
    rng: np.random.Generator,
    faults: Faults,
    noise: float | np.ndarray,
    decimals: int,
    limits: tuple[float, float] = (0.0, np.inf),
) -> np.ndarray:
    """One tag as it is recorded. `noise` is a standard deviation, and NaN marks a gap."""
    length = len(truth)
    error = rng.standard_normal(length)
    outliers = rng.integers(length, size=rng.poisson(faults.outlier_rate * length))
    error[outliers] = np.sign(error[outliers]) * rng.uniform(*OUTLIER_DEVIATIONS, len(outliers))
    readings = (truth + noise * error).clip(*limits).round(decimals)
    if faults.freeze_rate:
        frozen = random_runs(rng, length, faults.freeze_rate, faults.freeze_length)
        readings = readings[np.maximum.accumulate(np.where(frozen, 0, np.arange(length)))]
    readings[random_runs(rng, length, faults.gap_rate, faults.gap_length)] = np.nan
    return readings
