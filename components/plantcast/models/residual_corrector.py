"""The anchored network of models of formats 1 and 2. Training no longer makes one."""

from dataclasses import dataclass

import numpy as np

from ..utils.state import State
from .network import MAX_INPUT, Batch, Forward, Network, Windows

_MAX_CORRECTION = 10.0


@dataclass(frozen=True)
class ResidualCorrector(Network):
    """It reads changes from the origin beside the levels, and corrects the base forecast."""

    change_scale: np.ndarray | float = 1.0  # [targets + planned]: an ordinary change over half a horizon
    error_scale: np.ndarray | float = 1.0  # [horizon, targets]: the base forecast's ordinary error
    correction_weight: np.ndarray | float = 1.0  # [targets]: how much of the correction is used

    @property
    def sizes(self) -> tuple[int, int]:
        return self.widths.targets + self.widths.planned + self._columns + 1, self.widths.targets

    @property
    def n_parameters(self) -> int:
        return super().n_parameters + self.widths.targets

    def sequences(self, batch: Batch) -> np.ndarray:
        targets, (count, history, _) = self.widths.targets, batch.past.shape
        followed = targets + self.widths.planned
        sequence = np.zeros((count, history + self.widths.horizon, self.sizes[0]), np.float32)
        changes, levels = sequence[..., :followed], sequence[..., followed:-1]
        levels[:, :history], levels[:, history:] = batch.past, batch.past[:, -1:]
        levels[:, history:, :targets], levels[:, history:, self._planned] = batch.base, batch.plan
        moving = np.concatenate([levels[..., :targets], levels[..., self._planned]], axis=2)
        changes[:] = (moving - moving[:, history - 1 : history]) / self.change_scale
        sequence[:, history:, -1] = 1  # marks the horizon
        return sequence.clip(-MAX_INPUT, MAX_INPUT, out=sequence)

    def predict(self, windows: Windows, forward: Forward | None = None) -> np.ndarray:
        correction = np.nan_to_num(super().predict(windows, forward)).clip(-_MAX_CORRECTION, _MAX_CORRECTION)
        return windows.base + self.error_scale * (self.correction_weight * correction)

    def to_state(self) -> State:
        scales = {"change_scale": self.change_scale, "error_scale": self.error_scale}
        return super().to_state() | scales | {"correction_weight": self.correction_weight}
