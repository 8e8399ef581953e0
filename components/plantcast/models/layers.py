"""The layers that networks are built from, in NumPy. `nn.network` has the torch module that trains each one.

A layer is causal, and maps [batch, steps, inputs] to [batch, steps, outputs] in float32.
"""

from collections.abc import Mapping
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from .lstm import passes
from .lstm.cells import CELLS

Value = TypeVar("Value")
Weights = Mapping[str, np.ndarray]
Shapes = dict[str, tuple[int, ...]]

DILATIONS = (1, 2, 4)


class Layer(Protocol):
    def shapes(self) -> Shapes:
        """Its weights, under the names that they have in stored models and in its torch module."""

    def apply(self, weights: Weights, sequence: np.ndarray) -> np.ndarray: ...


class LSTM(NamedTuple):
    inputs: int
    units: int
    cell: str
    recurrent_dropout: float

    def shapes(self) -> Shapes:
        return {"weight": (self.inputs + self.units + 1, 4 * self.units)}

    def apply(self, weights: Weights, sequence: np.ndarray) -> np.ndarray:
        mask = np.ones((len(sequence), self.units), np.float32)
        return passes.forward(sequence, weights["weight"], mask, CELLS[self.cell])[0]


class Dense(NamedTuple):
    """With a ReLU."""

    inputs: int
    units: int

    def shapes(self) -> Shapes:
        return affine_shapes("", self.units, self.inputs)

    def apply(self, weights: Weights, sequence: np.ndarray) -> np.ndarray:
        return np.maximum(affine(weights, sequence), 0)


class PooledConvolution(NamedTuple):
    """One convolution, then max pooling over each step and the one before, so every step keeps an output."""

    inputs: int
    filters: int
    kernel: int

    def shapes(self) -> Shapes:
        return affine_shapes("convolution.", self.filters, self.inputs, self.kernel)

    def apply(self, weights: Weights, sequence: np.ndarray) -> np.ndarray:
        filtered = _convolve(without_prefix("convolution.", weights), sequence, 1)
        filtered[:, 1:] = np.maximum(filtered[:, 1:], filtered[:, :-1])
        return filtered


class TemporalConvolutions(NamedTuple):
    """Residual convolutions whose dilation doubles."""

    inputs: int
    filters: int
    kernel: int

    def shapes(self) -> Shapes:
        shapes = affine_shapes("shortcut.", self.filters, self.inputs)
        for index in range(len(DILATIONS)):
            inputs = self.filters if index else self.inputs
            shapes |= affine_shapes(f"convolutions.{index}.", self.filters, inputs, self.kernel)
        return shapes

    def apply(self, weights: Weights, sequence: np.ndarray) -> np.ndarray:
        carried = affine(without_prefix("shortcut.", weights), sequence)
        for index, dilation in enumerate(DILATIONS):
            sequence = carried = carried + _convolve(
                without_prefix(f"convolutions.{index}.", weights), sequence, dilation
            )
        return sequence


def affine(weights: Weights, values: np.ndarray) -> np.ndarray:
    return values @ weights["weight"].T + weights["bias"]


def affine_shapes(prefix: str, outputs: int, *inputs: int) -> Shapes:
    return {f"{prefix}weight": (outputs, *inputs), f"{prefix}bias": (outputs,)}


def without_prefix(prefix: str, named: Mapping[str, Value]) -> dict[str, Value]:
    """Only the items whose names have the prefix."""
    return {name.removeprefix(prefix): value for name, value in named.items() if name.startswith(prefix)}


def _convolve(weights: Weights, sequence: np.ndarray, dilation: int) -> np.ndarray:
    """A causal convolution with a ReLU."""
    latest, *earlier = np.ascontiguousarray(weights["weight"].T[::-1])
    total = sequence @ latest + weights["bias"]
    for lag, tap in enumerate(earlier, 1):
        total[:, lag * dilation :] += sequence[:, : -lag * dilation] @ tap
    return np.maximum(total, 0)
