"""The training, validation and test periods, and the origins in each."""

from dataclasses import dataclass

import numpy as np

from ..config import SplitShares


@dataclass(frozen=True)
class Split:
    """Grid rows, in time order and without overlap."""

    train: range
    validation: range
    test: range


def split_in_time(measured: np.ndarray, shares: SplitShares) -> Split:
    """Shares count the rows where a target was `measured`, so a shutdown cannot empty a period."""
    rows = np.flatnonzero(measured)
    validation = int(rows[int(len(rows) * (1 - shares.validation - shares.test))])
    test = int(rows[int(len(rows) * (1 - shares.test))])
    return Split(range(validation), range(validation, test), range(test, len(measured)))


def origins_for(period: range, horizon: int, usable: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """The `usable` rows whose whole horizon lies in `period` and holds a measurement."""
    if not horizon:
        return period.start + np.flatnonzero((usable & measured)[period.start : period.stop])
    origins = np.arange(max(period.start - 1, 0), period.stop - horizon)
    so_far = np.cumsum(measured)
    return origins[usable[origins] & (so_far[origins + horizon] > so_far[origins])]


def stratified_sample(origins: np.ndarray, most: int) -> np.ndarray:
    """At most `most` origins, one from each equal part. A fixed stride would lock onto a lab's schedule."""
    if len(origins) <= most:
        return origins
    edges = np.linspace(0, len(origins), most + 1).astype(int)
    return origins[np.random.default_rng(0).integers(edges[:-1], edges[1:])]
