"""A network that forecasts each target's change from its present level, as a member beside the base forecast."""

from dataclasses import dataclass, field

import numpy as np

from ..utils.state import State
from .backend import NUMPY, Array, Backend, Weights
from .network import MAX_INPUT, Batch, Forward, Network, Windows

_INCREMENTS = 8  # so many ordinary outputs add up to an ordinary change
_MAX_CHANGE = 100.0  # in standard deviations of a target


@dataclass(frozen=True)
class AnchoredNetwork(Network):
    change_scale: np.ndarray | float = 1.0  # [columns]: an ordinary change over half a horizon
    output_scale: np.ndarray | float = 1.0  # [targets]: persistence's ordinary error
    blend_weights: np.ndarray = field(default_factory=lambda: np.ones(1))  # [targets]: its share of the forecast

    @property
    def sizes(self) -> tuple[int, int]:
        extra = self._planned.stop * self.architecture.levels + 2 * self.architecture.clock + 1
        return self._columns + extra, self.widths.targets

    @property
    def n_parameters(self) -> int:
        return super().n_parameters + self.widths.targets

    def sequences(self, batch: Batch) -> np.ndarray:
        """The changes from the origin, or the named tags' and all levels; the time of day; a mark on the horizon."""
        count, history, columns = batch.past.shape
        levels = np.empty((count, history + self.widths.horizon, columns), np.float32)
        levels[:, :history], levels[:, history:] = batch.past, batch.past[:, -1:]
        levels[:, history:, self._planned] = batch.plan
        changes = (levels - batch.past[:, -1:]) / self.change_scale
        parts = [changes[..., : self._planned.stop], levels] if self.architecture.levels else [changes]
        if self.architecture.clock:
            angle = 2 * np.pi * batch.day_shares[..., None].astype(np.float32)
            parts += [np.sin(angle), np.cos(angle)]
        sequence = np.concatenate([*parts, np.zeros_like(levels[..., :1])], axis=2, dtype=np.float32)
        sequence[:, history:, -1] = 1
        return sequence.clip(-MAX_INPUT, MAX_INPUT, out=sequence)

    def forward(self, sequence: Array, backend: Backend = NUMPY, weights: Weights | None = None) -> Array:
        """The changes, in units of `output_scale`."""
        outputs = super().forward(sequence, backend, weights)
        return (
            outputs.cumsum(1) * min(_INCREMENTS / self.widths.horizon, 1) if self.architecture.increments else outputs
        )

    def predict_alone(self, windows: Windows, forward: Forward | None = None) -> np.ndarray:
        changes = np.nan_to_num(super().predict(windows, forward) * self.output_scale).clip(-_MAX_CHANGE, _MAX_CHANGE)
        return windows.columns[windows.origins, None, : self.widths.targets] + changes

    def predict(self, windows: Windows, forward: Forward | None = None) -> np.ndarray:
        return windows.base + self.blend_weights * (self.predict_alone(windows, forward) - windows.base)

    def to_state(self) -> State:
        scales = {"change_scale": self.change_scale, "output_scale": self.output_scale}
        return super().to_state() | scales | {"blend_weights": self.blend_weights}
