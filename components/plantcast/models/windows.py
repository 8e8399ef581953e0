"""Windows over one shared table. Only the batch at hand is ever copied."""

from typing import NamedTuple

import numpy as np

from ..data.preprocessing import ModelInputs


class Batch(NamedTuple):
    past: np.ndarray  # [windows, history, columns], up to and with the origin
    plan: np.ndarray  # [windows, horizon, planned]
    base: np.ndarray  # [windows, horizon, targets]: the forecast that an anchored network corrects
    labels: np.ndarray  # [windows, horizon, outputs], NaN where nothing was measured


class Windows:
    """`columns` is [rows, outputs + planned + context]; `base` has one forecast an origin."""

    def __init__(
        self, data: ModelInputs, columns: np.ndarray, origins: np.ndarray, history: int, base: np.ndarray | None
    ) -> None:
        self.data, self.columns, self.origins, self.base = data, columns, origins, base
        self._lags = np.arange(1 - history, 1)
        self._steps = np.arange(1, data.schema.horizon + 1)

    def __len__(self) -> int:
        return len(self.origins)

    def __getitem__(self, chosen: np.ndarray | slice) -> Batch:
        origins = self.origins[chosen]
        # A history that starts before the table repeats its first row.
        past = self.columns.take(origins[:, None] + self._lags, axis=0, mode="clip")
        plan = self.columns[origins[:, None] + self._steps, self.data.schema.planned_columns]
        base = np.empty(0, dtype=np.float32) if self.base is None else self.base[chosen]
        return Batch(past, plan, base, self.data.labels_after(origins))
