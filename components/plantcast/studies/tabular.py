"""Inputs for regressors without memory: a row for each origin and horizon step."""

from collections.abc import Callable

import numpy as np

from ..data.splits import stratified_sample
from ..training.dataset import Dataset

_TRAINING_ROWS = 2000
_MIN_OF_A_TARGET = 200
_ROWS_AT_ONCE = 4096


class TabularInputs:
    """A row holds the `features` at the origin, the plan at the step, the plan's mean up to it, and the step."""

    def __init__(self, dataset: Dataset, features: np.ndarray) -> None:
        self.dataset, self.features, self.horizon = dataset, features, dataset.schema.horizon
        self._plan = dataset.data.inputs[:, dataset.schema.planned_columns]
        self._plan_sums = self._plan.cumsum(axis=0, dtype=np.float64)

    def rows(self, origins: np.ndarray, steps: np.ndarray) -> np.ndarray:
        ends, steps = origins + steps, steps[:, None]
        mean_plan = (self._plan_sums[ends] - self._plan_sums[origins]) / steps
        ahead = np.sqrt(12) * (steps / self.horizon - 0.5)  # standardised, like the rest
        return np.hstack([self.features[origins], self._plan[ends], mean_plan, ahead], dtype=np.float32)

    def training_sample(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows, and their scaled targets: NaN where one was not measured."""
        labels = self.dataset.data.labels[: self.dataset.split.train.stop, : len(self.dataset.schema.targets)]
        measured = ~np.isnan(labels)
        measured[0] = False  # no origin comes before it
        ends = stratified_sample(np.flatnonzero(measured.any(axis=1)), _TRAINING_ROWS)
        for target in measured.T:
            if target[ends].sum() < _MIN_OF_A_TARGET:  # a lab value beside online tags
                ends = np.union1d(ends, stratified_sample(np.flatnonzero(target), _MIN_OF_A_TARGET))
        steps = np.random.default_rng(seed).integers(1, np.minimum(ends, self.horizon), endpoint=True)
        return self.rows(ends - steps, steps), labels[ends]

    def forecast(self, regress: Callable[[np.ndarray], np.ndarray], origins: np.ndarray) -> np.ndarray:
        """`regress` maps rows to [rows, outputs]; this gives [origins, horizon, outputs]."""
        starts, steps = np.repeat(origins, self.horizon), np.tile(np.arange(1, self.horizon + 1), len(origins))
        chunks = (slice(first, first + _ROWS_AT_ONCE) for first in range(0, len(starts), _ROWS_AT_ONCE))
        values = np.concatenate([regress(self.rows(starts[chunk], steps[chunk])) for chunk in chunks])
        return values.reshape(len(origins), self.horizon, -1)
