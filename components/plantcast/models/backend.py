"""The operations that layers are written in, on NumPy arrays. Training runs the same layers on `nn.TorchBackend`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import expit

from .lstm import kernels
from .lstm.activations import Cell

Array = Any  # a NumPy array or a torch tensor, in float32
Weights = Mapping[str, Array]


class Backend:
    """Sequences are [batch, steps, channels]."""

    exp: Any = np.exp
    sigmoid: Any = expit

    def relu(self, values: Array) -> Array:
        return np.maximum(values, 0)

    def dropout(self, values: Array) -> Array:
        return values

    def affine(self, weights: Weights, name: str, values: Array) -> Array:
        return values @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def delay(self, sequence: Array) -> Array:
        """One step later, starting from zero."""
        return np.concatenate([np.zeros_like(sequence[:, :1]), sequence[:, :-1]], axis=1)

    def causal_convolution(self, weights: Weights, name: str, sequence: Array, dilation: int = 1) -> Array:
        latest, *earlier = np.ascontiguousarray(weights[f"{name}.weight"].T[::-1])
        total = sequence @ latest + weights[f"{name}.bias"]
        for lag, tap in enumerate(earlier, 1):
            total[:, lag * dilation :] += sequence[:, : -lag * dilation] @ tap
        return total

    def lstm(self, weight: Array, sequence: Array, cell: Cell, recurrent_dropout: float) -> Array:
        """Every step's hidden state, from a zero state."""
        return kernels.forward(sequence, weight, np.ones((len(sequence), weight.shape[1] // 4), np.float32), cell)[0]


NUMPY = Backend()
