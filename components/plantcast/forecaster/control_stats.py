"""Each control's trained range and usual rate, and whether the records can identify its effect."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from pydantic import BaseModel

from ..data.preprocessing import ModelInputs, Preprocessor
from ..data.splits import stratified_sample
from ..models.linear.features import history_values

_TRIM = 0.002  # the share at each end that may be faulty readings
_MIN_MOVES = 6
_MIN_RANGE = 0.002  # of the control's level
_LAGS = (1, 2, 3, 4, 6, 8, 16, 32, 64)
_MAX_MOVES = 2000
_MIN_OWN_SHARE, _MIN_OWN_SHARE_AT_ONCE = 0.2, 0.03


class ControlStats(BaseModel, frozen=True):
    """In plant units."""

    low: float
    high: float
    rate: float  # the largest ordinary move in one step
    unidentifiable_reason: str | None  # why the records cannot show its effect

    def warning(self, tag: str) -> str:
        return f"The records cannot show the effect of {tag}: {self.unidentifiable_reason}."


def fit_control_stats(preprocessor: Preprocessor, table: np.ndarray, data: ModelInputs) -> dict[str, ControlStats]:
    schema, found = data.schema, {}
    measured = preprocessor.measurements(table, schema.planned_columns.stop)
    center, spread = preprocessor.statistics.center, preprocessor.statistics.spread
    data = replace(data, inputs=data.inputs[:, : schema.planned_columns.stop].copy(order="F"))
    for column, tag in enumerate(schema.controls, schema.planned_columns.start):
        values = measured[~np.isnan(measured[:, column]), column]
        values = values if len(values) else center[column, None]
        low, high = np.quantile(values, [_TRIM, 1 - _TRIM], method="nearest")
        steps = np.abs(np.diff(values.clip(low, high)))
        rate = np.quantile(steps[steps > 0], 1 - _TRIM, method="lower") if steps.any() else 0.0
        if spread[column]:  # controls are not cleaned, and one faulty reading would outweigh all real moves
            data.inputs[:, column] = data.inputs[:, column].clip(*([low, high] - center[column]) / spread[column])
        found[tag] = ControlStats(
            low=low,
            high=high,
            rate=rate,
            unidentifiable_reason=_unidentifiable_reason(data, column, values.clip(low, high), rate),
        )
    return found


def _unidentifiable_reason(data: ModelInputs, column: int, values: np.ndarray, rate: float) -> str | None:
    if np.ptp(values) <= _MIN_RANGE * abs(values.mean()) or _count_moves(values) < _MIN_MOVES:
        return "it barely moved"
    # Small changes may be only the noise of its sensor.
    changes = np.abs(np.diff(data.inputs[:, column])) * np.ptp(values) / np.ptp(data.inputs[:, column])
    moves = 1 + np.flatnonzero(changes >= min(0.2 * rate, changes.max()))
    rows = stratified_sample(moves, _MAX_MOVES)
    setting, own_past = data.inputs[rows, column].astype(float), _past(data, column, rows - 1)
    # A control that seldom rests and follows a target within the step may be either its cause or its effect.
    moves_often = len(moves) > len(values) / 4
    for target, tag in enumerate(data.schema.targets):
        for lag, least in [(1, _MIN_OWN_SHARE)] + [(0, _MIN_OWN_SHARE_AT_ONCE)] * moves_often:
            both = np.hstack([own_past, _past(data, target, rows - lag)])
            if len(rows) > 1.5 * both.shape[1] and _unexplained(setting, both) < least * _unexplained(
                setting, own_past
            ):
                return f"it only ever moved {'in answer to' if lag else 'in step with'} {tag}"
    return None


def _count_moves(values: np.ndarray) -> int:
    """Each tenth of the range that it travels counts as a move, as does a jump of any greater size."""
    least, rest, count = np.ptp(values) / 10, values[0], 0
    for value in values.tolist():
        if abs(value - rest) >= least:
            rest, count = value, count + 1
    return count


def _past(data: ModelInputs, column: int, rows: np.ndarray) -> np.ndarray:
    terms = np.array([(column, near, far, 1) for near, far in ((0, 0), *pairwise(_LAGS))])
    return history_values(data.inputs, terms, rows)


def _unexplained(values: np.ndarray, inputs: np.ndarray) -> float:
    """The variance that a regression leaves, allowing for the weights that it fits."""
    inputs = np.column_stack([np.ones(len(values)), inputs])
    weights, _, rank, _ = np.linalg.lstsq(inputs, values, rcond=1e-6)
    return float(np.square(values - inputs @ weights).sum() / (len(values) - rank))
