"""Dropout that draws from a network's own generator."""

import torch
from torch import Tensor


class Dropout:
    """Masks are slices of one long draw at random offsets: drawing each anew takes a third of an LSTM's time."""

    def __init__(self, rate: float, generator: torch.Generator) -> None:
        self.rate, self.generator = rate, generator
        self._draws = torch.empty(0)

    def __call__(self, values: Tensor) -> Tensor:
        if not self.rate:
            return values
        size = values.numel()
        if len(self._draws) < 2 * size:
            kept = torch.rand(2 * size, generator=self.generator) >= self.rate
            self._draws = (kept / (1 - self.rate)).to(values.device)
        offset = int(torch.randint(len(self._draws) - size + 1, (), generator=self.generator))
        return values * self._draws[offset : offset + size].view(values.shape)
