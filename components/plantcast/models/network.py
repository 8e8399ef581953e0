"""A forecasting network: one causal pass over the history and then the horizon."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..config import Architecture
from ..data.layout import Layout
from ..data.preprocessing import Prepared
from ..data.windows import Batch, Windows
from .dropout import Dropout
from .encoder import Encoder
from .families import family
from .lstm import LSTMLayer
from .weights import initialise

_LARGEST_INPUT = 6.0
_LARGEST_CORRECTION = 10.0
_WINDOWS_AT_ONCE = 128


class Widths(NamedTuple):
    targets: int
    outputs: int
    planned: int
    observed: int
    code: int
    horizon: int

    @classmethod
    def of(cls, layout: Layout, code: int) -> "Widths":
        sizes = map(len, (layout.targets, layout.outputs, layout.planned, layout.observed))
        return cls(*sizes, code, layout.horizon)  # type: ignore[call-arg]


def network_columns(data: Prepared, encoder: Encoder | None) -> np.ndarray:
    """[rows, outputs + planned + context]: the context is the observed tags, or the encoder's features."""
    if encoder is None:
        return np.ascontiguousarray(data.inputs)
    named = data.inputs[:, : data.layout.planned_columns.stop]
    return np.ascontiguousarray(np.hstack([named, encoder.features(data.inputs)]))


class Network(nn.Module):
    """The papers' form: it reads levels, blank over the horizon unless planned, and gives levels."""

    def __init__(self, architecture: Architecture, widths: Widths) -> None:
        super().__init__()
        self.architecture, self.widths = architecture, widths
        self.planned = slice(widths.outputs, widths.outputs + widths.planned)
        encoded = architecture.features == "encoder"
        inputs, outputs = self._sizes(self.planned.stop + (widths.code if encoded else widths.observed))
        self.layers = nn.ModuleList(family(architecture.family).layers(architecture, inputs))
        self.head = nn.Linear(architecture.units[-1], outputs)

    def reset(self, generator: torch.Generator) -> None:
        initialise(self, generator)

    def forward(self, batch: Batch, dropout: Dropout | None = None) -> Tensor:
        """Scaled forecasts [windows, horizon, outputs]."""
        future = batch.past.new_zeros(*batch.plan.shape[:2], batch.past.shape[2])
        future[..., self.planned] = batch.plan
        return self._run(torch.cat([batch.past, future], dim=1)[..., self._skipped :], dropout)

    @torch.inference_mode()
    def predict(self, windows: Windows) -> np.ndarray:
        """Scaled forecasts [windows, horizon, targets]."""
        if self.training:
            self.eval()
        device, parts = self.head.weight.device, []
        for start in range(0, len(windows), _WINDOWS_AT_ONCE):
            batch = Batch(*(part.to(device) for part in windows[start : start + _WINDOWS_AT_ONCE]))
            parts.append(self(batch)[..., : self.widths.targets].cpu().numpy())
        return np.concatenate(parts)

    def errors(self, batch: Batch, dropout: Dropout) -> Tensor:
        """What the loss is taken of: NaN where nothing was measured."""
        return self(batch, dropout) - batch.labels

    @property
    def _skipped(self) -> int:
        """The salt paper's network sees its outputs only through the encoder."""
        return self.widths.outputs if self.architecture.features == "encoder" else 0

    def _sizes(self, columns: int) -> tuple[int, int]:
        return columns - self._skipped, self.widths.outputs

    def _run(self, sequence: Tensor, dropout: Dropout | None) -> Tensor:
        generator = dropout.generator if dropout else None
        sequence = sequence.clamp_(-_LARGEST_INPUT, _LARGEST_INPUT)
        for layer in self.layers:
            sequence = layer(sequence, generator) if isinstance(layer, LSTMLayer) else layer(sequence)
            if layer is self.layers[-1]:
                sequence = sequence[:, -self.widths.horizon :]
            if dropout:
                sequence = dropout(sequence)
        return self.head(sequence)


class AnchoredNetwork(Network):
    """Reads changes from the origin beside the levels, and corrects the base forecast."""

    change_scale: Tensor  # [targets + planned]: an ordinary change over half a horizon
    error_scale: Tensor  # [horizon, targets]: the base's ordinary error

    def __init__(self, architecture: Architecture, widths: Widths) -> None:
        super().__init__(architecture, widths)
        self.register_buffer("change_scale", torch.ones(widths.targets + widths.planned))
        self.register_buffer("error_scale", torch.ones(widths.horizon, widths.targets))
        # How much of each target's correction is used; validation sets it.
        self.gain = nn.Parameter(torch.ones(widths.targets), requires_grad=False)

    def reset(self, generator: torch.Generator) -> None:
        super().reset(generator)
        nn.init.zeros_(self.head.weight)  # training starts from the base forecast

    def forward(self, batch: Batch, dropout: Dropout | None = None) -> Tensor:
        targets, history = self.widths.targets, batch.past.shape[1]
        levels = torch.cat([batch.past, batch.past[:, -1:].expand(-1, self.widths.horizon, -1)], dim=1)
        levels[:, history:, :targets] = batch.base
        levels[:, history:, self.planned] = batch.plan
        followed = torch.cat([levels[..., :targets], levels[..., self.planned]], dim=2)
        changes = (followed - followed[:, history - 1 : history]) / self.change_scale
        ahead = levels.new_zeros(*levels.shape[:2], 1)
        ahead[:, history:] = 1
        correction = self._run(torch.cat([changes, levels, ahead], dim=2), dropout)
        if not self.training:
            correction = self.gain * correction.nan_to_num().clamp(-_LARGEST_CORRECTION, _LARGEST_CORRECTION)
        return batch.base + self.error_scale * correction

    def errors(self, batch: Batch, dropout: Dropout) -> Tensor:
        return (self(batch, dropout) - batch.labels[..., : self.widths.targets]) / self.error_scale.mean(0)

    def _sizes(self, columns: int) -> tuple[int, int]:
        return self.widths.targets + self.widths.planned + columns + 1, self.widths.targets


def build_network(architecture: Architecture, widths: Widths) -> Network:
    return (AnchoredNetwork if architecture.anchored else Network)(architecture, widths)
