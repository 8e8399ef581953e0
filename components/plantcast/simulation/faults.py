"""What measuring does to a true value: noise, outliers, rounding, freezes and gaps."""

from dataclasses import dataclass

import numpy as np

from .signals import spells

OUTLIER_DEVIATIONS = (6.0, 15.0)  # the size of an outlier, in deviations of the noise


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
        frozen = spells(rng, length, faults.freeze_rate, faults.freeze_length)
        readings = readings[np.maximum.accumulate(np.where(frozen, 0, np.arange(length)))]
    readings[spells(rng, length, faults.gap_rate, faults.gap_length)] = np.nan
    return readings
