"""The layers that networks are built from. A layer is causal, and its weights' names start with its own `name`."""

from typing import NamedTuple, Protocol

from .backend import Array, Backend, Weights
from .lstm.activations import CELLS

Shapes = dict[str, tuple[int, ...]]

_DILATIONS = (1, 2, 4)


class Layer(Protocol):
    def shapes(self, name: str) -> Shapes: ...

    def apply(self, backend: Backend, weights: Weights, name: str, sequence: Array) -> Array: ...


class LSTM(NamedTuple):
    """Its weight stacks Keras's kernel, recurrent kernel and bias, with the gates in Keras's order."""

    inputs: int
    units: int
    cell: str
    recurrent_dropout: float

    def shapes(self, name: str) -> Shapes:
        return {f"{name}.lstm": (self.inputs + self.units + 1, 4 * self.units)}

    def apply(self, backend: Backend, weights: Weights, name: str, sequence: Array) -> Array:
        return backend.lstm(weights[f"{name}.lstm"], sequence, CELLS[self.cell], self.recurrent_dropout)


class Dense(NamedTuple):
    inputs: int
    units: int

    def shapes(self, name: str) -> Shapes:
        return affine_shapes(name, self.units, self.inputs)

    def apply(self, backend: Backend, weights: Weights, name: str, sequence: Array) -> Array:
        return backend.relu(backend.affine(weights, name, sequence))


class PooledConvolution(NamedTuple):
    """One convolution, then max pooling over each step and the one before, so every step keeps an output."""

    inputs: int
    filters: int
    kernel: int

    def shapes(self, name: str) -> Shapes:
        return affine_shapes(f"{name}.convolution", self.filters, self.inputs, self.kernel)

    def apply(self, backend: Backend, weights: Weights, name: str, sequence: Array) -> Array:
        filtered = backend.relu(backend.causal_convolution(weights, f"{name}.convolution", sequence))
        earlier = backend.delay(filtered)
        return earlier + backend.relu(filtered - earlier)  # the maximum, with a far cheaper backward pass


class TemporalConvolutions(NamedTuple):
    """Residual convolutions whose dilation doubles."""

    inputs: int
    filters: int
    kernel: int

    def shapes(self, name: str) -> Shapes:
        shapes = affine_shapes(f"{name}.shortcut", self.filters, self.inputs)
        for index in range(len(_DILATIONS)):
            inputs = self.filters if index else self.inputs
            shapes |= affine_shapes(f"{name}.convolutions.{index}", self.filters, inputs, self.kernel)
        return shapes

    def apply(self, backend: Backend, weights: Weights, name: str, sequence: Array) -> Array:
        carried = backend.affine(weights, f"{name}.shortcut", sequence)
        for index, dilation in enumerate(_DILATIONS):
            filtered = backend.causal_convolution(weights, f"{name}.convolutions.{index}", sequence, dilation)
            sequence = carried = carried + backend.relu(filtered)
        return sequence


def affine_shapes(name: str, outputs: int, *inputs: int) -> Shapes:
    return {f"{name}.weight": (outputs, *inputs), f"{name}.bias": (outputs,)}
