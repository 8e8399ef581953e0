"""The tags as identification reads them: at their true times, unsmoothed, scaled, and without lone spikes."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter

from ..data.preprocessing import Preprocessor

_SPIKE = 8.0  # in ordinary changes
_TRIM = 0.002  # the share at each end of a planned tag that may be faulty readings
_SEGMENT, _MAX_SEGMENTS = 500, 24
_RUN_UP = 8  # samples after a gap, whose own past is missing


class Samples(NamedTuple):
    """A tag's measurements, in time order."""

    rows: np.ndarray
    values: np.ndarray
    usable: np.ndarray  # whether the samples just before it are at hand
    dense: bool  # it is measured at nearly every step

    def own_lags(self, edges: np.ndarray) -> np.ndarray:
        return lag_sums(self.values, np.arange(len(self.rows)), edges)

    @property
    def changes(self) -> np.ndarray:
        return np.diff(self.values, prepend=self.values[:1])


class Signals:
    """Columns are prepared when first asked for, as only a few of a wide table's are."""

    def __init__(self, table: pd.DataFrame, preprocessor: Preprocessor) -> None:
        self.schema, self.preprocessor, self.table = preprocessor.schema, preprocessor, table
        self.spread = preprocessor.statistics.spread
        self.controls = [self.schema.columns.index(tag) for tag in self.schema.controls]
        self.planned = range(self.schema.planned_columns.start, self.schema.planned_columns.stop)
        self.measured, self.filled = cache(self._measured), cache(self._filled)

    def _measured(self, column: int) -> np.ndarray:
        """NaN where there is no valid measurement."""
        center, spread, _, lowest, highest = (each[column] for each in self.preprocessor.statistics)
        raw = self.table.iloc[:, column].to_numpy()
        scaled = np.where((raw >= lowest) & (raw <= highest), (raw - center) / (spread or np.inf), np.nan)
        if len(values := scaled[rows := np.flatnonzero(~np.isnan(scaled))]) < 3:
            return scaled
        distance, changes = np.abs(values - median_filter(values, 5, mode="mirror")), np.abs(np.diff(values))
        if column in self.planned:  # a short pulse is a real move, unless it goes far outside all others
            low, high = np.quantile(median_filter(values, 5, mode="mirror"), [_TRIM, 1 - _TRIM])
            scaled[rows[np.abs(values - values.clip(low, high)) > high - low]] = np.nan
        elif changes.any():
            scaled[rows[distance > _SPIKE * np.quantile(changes[changes > 0], 0.75)]] = np.nan
        return scaled

    def _filled(self, column: int) -> np.ndarray:
        return pd.Series(self.measured(column)).ffill().bfill().fillna(0).to_numpy()

    def moves(self, column: int) -> np.ndarray:
        return np.diff(self.filled(column), prepend=self.filled(column)[0])

    def rests(self, column: int) -> bool:
        """Whether it stands still for most of the time, as set points and hand-set valves do."""
        return bool(np.count_nonzero(self.moves(column)) < len(self.table) / 2)

    def samples(self, column: int, allowed: np.ndarray | None = None) -> Samples:
        """Of a long history, the periods in which the controls moved most. `allowed` marks the rows to fit on."""
        rows = np.flatnonzero(~np.isnan(self.measured(column)))
        usual_gap = np.median(np.diff(rows)) if len(rows) > 1 else 1
        if len(rows) > _SEGMENT * _MAX_SEGMENTS:
            rows = rows[self._most_active(rows, allowed)]
        gaps, places = np.diff(rows, prepend=-np.inf), np.arange(len(rows))
        since_outage = places - np.maximum.accumulate(np.where(gaps > 8 * usual_gap, places, 0))
        dense = bool(np.count_nonzero(gaps == 1) > 0.7 * len(rows))
        usable = (since_outage >= min(_RUN_UP, len(rows) // 10 + 1)) & ((gaps == 1) | (not dense))
        return Samples(rows, self.measured(column)[rows], usable if allowed is None else usable & allowed[rows], dense)

    def _most_active(self, rows: np.ndarray, allowed: np.ndarray | None) -> np.ndarray:
        """Each control's best segments are taken in turn, so that a seldom moved one keeps its few moves."""
        segments = np.arange(len(rows)) // _SEGMENT
        counted = np.ones(len(rows)) if allowed is None else allowed[rows]
        ranks = []
        for column in self.controls:
            sizes = np.diff(self.filled(column)[rows], prepend=self.filled(column)[rows[0]]) ** 2
            ranks.append(np.argsort(np.argsort(-np.bincount(segments, sizes * counted), kind="stable")))
        return np.isin(segments, np.argsort(np.min(ranks, axis=0), kind="stable")[:_MAX_SEGMENTS])


@cache
def lag_edges(first: int, last: int, growth: float) -> np.ndarray:
    """The edges of bins that cover the lags `first` to `last`, and widen as they go."""
    edges = [first]
    while edges[-1] <= last:
        edges.append(max(edges[-1] + 1, round(edges[-1] * growth)))
    return np.minimum(edges, last + 1)


def lag_sums(series: np.ndarray, rows: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """[rows, bins]: the sum of `series` over each bin of lags. Its first value stands for all earlier ones."""
    totals = np.concatenate([[0], np.cumsum(np.concatenate([np.full(edges[-1], series[0]), series]))])
    return -np.diff(totals[rows[:, None] + 1 + edges[-1] - edges], axis=1)


def lags_of(signals: Signals, rows: np.ndarray, column: int, others: list[int]) -> np.ndarray:
    """The past of one tag and, more coarsely, of others, in as many bins as this many rows allow."""
    for growth in (1.3, 2.0, 4.0, 16.0):
        own, other = lag_edges(1, 64, growth), lag_edges(1, 64, max(growth, 1.6))
        if 8 * (len(own) + len(others) * len(other)) < len(rows):
            break
    else:
        others = []
    bins = [lag_sums(signals.filled(each), rows, other) for each in others]
    return np.hstack([lag_sums(signals.filled(column), rows, own), *bins])


def residuals(values: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """What a regression on `inputs` and a constant leaves of `values`, which may have several columns."""
    inputs, values = inputs - inputs.mean(axis=0), values - values.mean(axis=0)
    gram = inputs.T @ inputs
    return values - inputs @ np.linalg.solve(gram + np.diag(1e-9 * gram.diagonal() + 1e-12), inputs.T @ values)
