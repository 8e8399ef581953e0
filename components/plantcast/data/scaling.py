"""Statistics of each tag over the records that a model may learn from."""

from typing import NamedTuple

import numpy as np

from .schema import TableSchema

_TRIM = 0.005  # the share at each end that does not shape the statistics


class TagStatistics(NamedTuple):
    """One value a column, in plant units."""

    center: np.ndarray
    spread: np.ndarray  # 0 for a tag that never moved
    jitter: np.ndarray  # an ordinary change between two measurements
    lowest: np.ndarray  # values beyond these two are no measurements
    highest: np.ndarray


def fit_statistics(values: np.ndarray, schema: TableSchema) -> TagStatistics:
    """`values` is [rows, columns]."""
    fitted = [
        _fit_tag(column[(column >= low) & (column <= high)], low, high, _margins(tag, schema))
        for tag, column, (low, high) in zip(schema.columns, values.T, schema.limits, strict=True)
    ]
    return TagStatistics(*np.array(fitted).T.copy())


def _margins(tag: str, schema: TableSchema) -> tuple[float, float]:
    """How far past its usual range a tag without limits is believed: in range widths, and in mean levels."""
    if tag in schema.planned:
        return np.inf, 0  # a planned step may be of any size
    if tag in schema.outputs:
        return 50, 10  # a forecast has to follow a real shift
    return 3, 0  # no weight was trained out there, so holding the last good value is safer


def _fit_tag(values: np.ndarray, low: float, high: float, margins: tuple[float, float]) -> tuple[float, ...]:
    if len(values) < 2 or values.min() == values.max():
        return (values[0] if len(values) else 0.0), 0.0, 0.0, low, high
    ordered, trimmed = np.sort(values), int(np.ceil(_TRIM * len(values))) if len(values) > 20 else 0
    bottom, top = ordered[trimmed], ordered[-1 - trimmed]
    jitter = np.quantile(np.abs(np.diff(values)), 0.75)
    if bottom == top:  # it moves so seldom that its moves are all there is to scale by
        return bottom, ordered[-1] - ordered[0], jitter, low, high

    usual = values.clip(bottom, top)
    margin = max(margins[0] * (top - bottom), margins[1] * abs(usual.mean()))
    low = low if np.isfinite(low) else bottom - margin
    high = high if np.isfinite(high) else top + margin
    return usual.mean(), usual.std(), jitter, low, high
