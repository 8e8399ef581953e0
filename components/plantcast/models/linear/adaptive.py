"""The linear model of one target's change over the horizon. Its weights adapt to the latest records."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from ...config import BaseSettings
from ...data.preprocessing import ModelInputs
from ...data.schema import TableSchema
from ...utils.numba_cache import compiled
from ...utils.state import State
from ..component import BLOCK, MEMORY, OutOfFold, predict_blocks
from .features import LagFeatures, absolute_error_importance, fitted_steps, measured_changes
from .fitting import fit_weights, select_features
from .least_squares import Moments

_RECENT_ORIGINS = 384
_ERROR_ROWS, _ERROR_STRIDE = 192, 3  # the origins whose errors make the recent error
_ERROR_KEPT = np.exp(-1 / 40)
_ERROR_PRIOR = 4.0  # the training error counts as this many measurements
_ERROR_EXPONENT = 0.7  # it is below one, because a calm or rough period only partly lasts
_LASTING_ROWS = 512
_MAX_RATIO = 12.0
_STATE_KEYS = (
    "history_terms",
    "horizon_terms",
    "clip_bounds",
    "weights",
    "gram",
    "penalty",
    "typical_error",
    "adaptation",
    "lasting_exponent",
)
# Spaced so that equal weights fade with age, to a twentieth at the end of the memory.
_AGES = np.unique((-MEMORY / 3 * np.log(np.linspace(1, np.exp(-3), _RECENT_ORIGINS))).astype(int))


@dataclass
class AdaptiveLinear:
    features: LagFeatures
    weights: np.ndarray
    gram: np.ndarray  # of the training records
    penalty: np.ndarray
    typical_error: np.ndarray  # [fitted steps]
    adaptation: float  # the share of the latest records in the adapted weights
    lasting_exponent: float = 1 - _ERROR_EXPONENT  # of the error over a longer past, so that drift is followed in full
    # The last adaptation and the rows that it read. Other plans, and later origins of the block, reuse it.
    _cached: tuple[list[bytes], tuple[np.ndarray, float]] | None = field(default=None, init=False, repr=False)

    @property
    def n_parameters(self) -> int:
        return len(self.weights)

    @cached_property
    def history(self) -> int:
        return BLOCK + MEMORY + 2 + self.features.longest_lag()

    @classmethod
    def fit(
        cls, data: ModelInputs, target: int, origins: np.ndarray, settings: BaseSettings, budget: int
    ) -> tuple[Self, OutOfFold]:
        """With no budget, or with `linear: false`, it has no weights and forecasts the present level."""
        features = select_features(data, target, origins, budget if settings.linear else 0)
        whole, folds = fit_weights(data, target, origins, features)

        def out_of_fold(sample: np.ndarray) -> np.ndarray:
            parts = np.split(sample, np.searchsorted(sample, list(folds)[1:]))
            members = (cls(*fold, settings.adaptation) for fold in folds.values())
            return np.concatenate(
                [predict_blocks(each, data, target, part) for each, part in zip(members, parts, strict=True)]
            )

        return cls(*whole, settings.adaptation), out_of_fold

    def predict(self, data: ModelInputs, target: int, start: int, origins: np.ndarray) -> np.ndarray:
        return self._forecast(data, target, origins, self.adapted_weights(data, target, start))

    def predict_with_error(
        self, data: ModelInputs, target: int, start: int, origins: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Also the size of error to expect, from those known at each origin, as a multiple of the training error."""
        weights, lasting = self._adapted(data, target, start)
        delay, steps = data.schema.delays[target], fitted_steps(data.schema.horizon)
        first, until = start - delay - _ERROR_ROWS, origins - delay
        earlier = np.arange(max(first, first % _ERROR_STRIDE), max(until.tolist()), _ERROR_STRIDE)
        changes = self.features.changes(data, earlier, steps, weights)
        error = _fading_error(data.inputs, data.labels, target, earlier, steps, changes, self.typical_error, until)
        return self._forecast(data, target, origins, weights), error**_ERROR_EXPONENT * lasting**self.lasting_exponent

    def first_step_ahead(self, data: ModelInputs, origins: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """[origins]: what the plan and the time of day add to the first step."""
        is_ahead = np.arange(len(weights)) >= len(weights) - len(self.features.horizon_terms)
        return self.features.changes(data, origins, np.arange(1, 2), weights * is_ahead)[:, 0]

    def control_effects(
        self, data: ModelInputs, origins: np.ndarray, weights: np.ndarray, without: list[int]
    ) -> np.ndarray | float:
        """[origins, horizon]: what the planned moves of the controls add, but for the columns `without`."""
        first, terms = data.schema.planned_columns.start, self.features.horizon_terms
        columns = [column for column in range(first, first + len(data.schema.controls)) if column not in without]
        if not (chosen := np.flatnonzero((terms[:, 3] == 0) & (terms[:, :1] == columns).any(axis=1))).size:
            return 0.0
        alone = LagFeatures(terms[:0], terms[chosen], self.features.clip_bounds[chosen - len(terms)])
        return alone.changes(data, origins, data.schema.lead_steps, weights[chosen - len(terms)])

    def adapted_weights(self, data: ModelInputs, target: int, row: int) -> np.ndarray:
        """The weights estimated again with the records known at `row`."""
        return self._adapted(data, target, row)[0]

    def _adapted(self, data: ModelInputs, target: int, row: int) -> tuple[np.ndarray, float]:
        last_row = row - data.schema.delays[target]
        first, columns = max(last_row - self.history + BLOCK, 0), [target, *self._columns]
        labels, inputs = (
            data.labels[first : max(last_row + 1, 0), target],
            data.inputs.T[columns, first : max(row + 1, 0)],
        )
        read, cached = [labels.tobytes(), inputs.tobytes()], self._cached  # as bytes, NaN equals NaN
        if cached is None or read != cached[0]:
            cached = self._cached = read, self._adapt(data, target, last_row)
        return cached[1]

    def _adapt(self, data: ModelInputs, target: int, last_row: int) -> tuple[np.ndarray, float]:
        """The weights, and their error on the last records as a multiple of the training error."""
        origins, steps = last_row - 1 - _AGES[last_row > _AGES], fitted_steps(data.schema.horizon)
        changes = measured_changes(data, target, origins, steps, last_row)
        weights, late = self._refitted(data, origins, steps, changes), origins > last_row - _LASTING_ROWS
        errors = np.abs(changes[late] - self.features.changes(data, origins[late], steps, weights)) / self.typical_error
        count, total = (
            np.count_nonzero(~np.isnan(errors)) / len(steps),
            np.nansum(errors.clip(max=_MAX_RATIO)) / len(steps),
        )
        return weights, float((total + _ERROR_PRIOR) / (count + _ERROR_PRIOR))

    def _refitted(self, data: ModelInputs, origins: np.ndarray, steps: np.ndarray, changes: np.ndarray) -> np.ndarray:
        # A short history or a dead sensor gets a smaller share.
        if not (share := self.adaptation * (~np.isnan(changes)).any(axis=1).sum() / len(_AGES)):
            return self.weights
        errors = changes - self.features.changes(data, origins, steps, self.weights)
        importance = absolute_error_importance(errors, self.typical_error)
        recent = self.features.design(data, origins, steps).moments(changes, importance)
        trained = Moments(self.gram, np.einsum("ij,j->i", self.gram, self.weights) + self.penalty * self.weights, 0.0)
        return Moments.mix([trained, recent], [1 - share, share]).solve(self.penalty)

    def _forecast(self, data: ModelInputs, target: int, origins: np.ndarray, weights: np.ndarray) -> np.ndarray:
        steps = np.arange(1, data.schema.horizon + 1)
        return self.features.changes(data, origins, steps, weights) + data.inputs[origins, target][:, None]

    @cached_property
    def _columns(self) -> np.ndarray:
        return np.union1d(self.features.history_terms[:, 0], self.features.horizon_terms[:, 0])

    def to_state(self) -> State:
        values = (
            *self.features,
            self.weights,
            self.gram,
            self.penalty,
            self.typical_error,
            self.adaptation,
            self.lasting_exponent,
        )
        return dict(zip(_STATE_KEYS, values, strict=True))

    @classmethod
    def from_state(cls, state: State, schema: TableSchema) -> Self:
        values = [state[key] for key in _STATE_KEYS]
        return cls(LagFeatures(*values[:3]), *values[3:])


@compiled(error_model="numpy")
def _fading_error(
    inputs: np.ndarray,
    labels: np.ndarray,
    target: int,
    origins: np.ndarray,
    steps: np.ndarray,
    changes: np.ndarray,
    typical_error: np.ndarray,
    until: np.ndarray,
) -> np.ndarray:
    """The mean error of `changes` up to each of `until`. Each measured row counts once, and fades as others follow."""
    first, last = min(until.min(), origins[0]) if len(origins) else until.min(), until.max()
    sums, counts = np.zeros(last + 1 - first), np.zeros(last + 1 - first)
    for place, step in enumerate(steps):
        for window, origin in enumerate(origins):
            row = origin + step
            if row <= last and not np.isnan(labels[row, target]):
                error = abs(labels[row, target] - inputs[origin, target] - changes[window, place])
                sums[row - first] += min(error / typical_error[place], _MAX_RATIO)
                counts[row - first] += 1
    means, total, weight = np.empty(len(sums)), 0.0, 0.0
    for row in range(len(sums)):
        if counts[row]:
            total, weight = _ERROR_KEPT * total + sums[row] / counts[row], _ERROR_KEPT * weight + 1
        means[row] = (total + _ERROR_PRIOR) / (weight + _ERROR_PRIOR)
    return means[until - first]
