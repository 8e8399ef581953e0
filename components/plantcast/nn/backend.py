"""The layers' operations on torch tensors."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ..models.backend import Backend, Weights
from ..models.lstm.activations import Cell
from .lstm import fused_recurrence, reference_recurrence


class TorchBackend(Backend):
    """With a `generator` it applies dropout, and draws from nothing else, so trials in threads are reproducible."""

    exp: Any = torch.exp
    sigmoid: Any = torch.sigmoid

    def __init__(self, generator: torch.Generator | None = None, dropout: float = 0.0) -> None:
        self._generator, self._rate, self._draws = generator, dropout, torch.empty(0)

    def relu(self, values: Tensor) -> Tensor:
        return values.relu()

    def dropout(self, values: Tensor) -> Tensor:
        """Masks are slices of one long draw at random offsets: drawing each anew takes a third of an LSTM's time."""
        if not self._rate:
            return values
        if len(self._draws) < 2 * (size := values.numel()):
            self._draws = self._mask(self._rate, 2 * size).to(values.device)
        offset = int(torch.randint(len(self._draws) - size + 1, (), generator=self._generator))
        return values * self._draws[offset : offset + size].view(values.shape)

    def affine(self, weights: Weights, name: str, values: Tensor) -> Tensor:
        return functional.linear(values, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def delay(self, sequence: Tensor) -> Tensor:
        return functional.pad(sequence[:, :-1], (0, 0, 1, 0))

    def causal_convolution(self, weights: Weights, name: str, sequence: Tensor, dilation: int = 1) -> Tensor:
        weight = weights[f"{name}.weight"]
        # As a channels-last image of height one, the sequence needs no transposing.
        image = functional.pad(sequence, (0, 0, (weight.shape[2] - 1) * dilation, 0)).unsqueeze(1).permute(0, 3, 1, 2)
        filtered = functional.conv2d(image, weight.unsqueeze(2), weights[f"{name}.bias"], dilation=(1, dilation))
        return filtered.permute(0, 2, 3, 1).squeeze(1)

    def lstm(self, weight: Tensor, sequence: Tensor, cell: Cell, recurrent_dropout: float) -> Tensor:
        """One mask serves all the steps and gates of a sequence."""
        mask = self._mask(recurrent_dropout, len(sequence), weight.shape[1] // 4).to(sequence)
        can_fuse = all(each.is_cpu and each.dtype == torch.float32 for each in (sequence, weight))
        return (fused_recurrence if can_fuse else reference_recurrence)(sequence, weight, mask, cell)

    def _mask(self, rate: float, *shape: int) -> Tensor:
        if not (rate and self._generator):
            return torch.ones(shape)
        return (torch.rand(shape, generator=self._generator) >= rate) / (1 - rate)


TORCH = TorchBackend()
