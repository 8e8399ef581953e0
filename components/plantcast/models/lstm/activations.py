"""The kinds of LSTM cell, and their activations and slopes on SIMD vectors. All of them pass NaN through."""

from enum import IntEnum
from typing import NamedTuple

from .simd import Vector, inlined, where_less

# The square of this is still a normal float32.
NEGLIGIBLE = 1e-18


class Activation(IntEnum):
    TANH = 0
    SIGMOID = 1
    RELU = 2


class Cell(NamedTuple):
    candidate: Activation
    output: Activation


CELLS = {
    "tanh": Cell(Activation.TANH, Activation.TANH),
    "sigmoid": Cell(Activation.SIGMOID, Activation.SIGMOID),
    "relu": Cell(Activation.RELU, Activation.RELU),
    "salt": Cell(Activation.SIGMOID, Activation.RELU),
}


@inlined
def flush(x: Vector) -> Vector:
    """Zero what is negligible. Fading states and gradients would reach denormals, which are slow."""
    return where_less(x * x, NEGLIGIBLE**2, 0.0, x)


@inlined
def _clip(x: Vector, limit: float) -> Vector:
    x = where_less(x, -limit, -limit, x)
    return where_less(limit, x, limit, x)


@inlined
def _tanh(x: Vector) -> Vector:
    """A minimax rational fit on [-9, 9], good to float32 rounding. Further out it passes 1 and is clipped."""
    x = _clip(x, 10.0)
    square = x * x
    numerator = 1 + square * (
        0.133839717 + square * (3.49898585e-3 + square * (2.06610932e-5 + square * 1.34195845e-8))
    )
    denominator = 1 + square * (
        0.467172932 + square * (2.58901675e-2 + square * (3.2910216e-4 + square * 7.80463281e-7))
    )
    return _clip(x * numerator / denominator, 1.0)


@inlined
def sigmoid(x: Vector) -> Vector:
    return 0.5 + 0.5 * _tanh(0.5 * x)


@inlined
def sigmoid_slope(value: Vector) -> Vector:
    return value - value * value


@inlined
def activate(activation: int, x: Vector) -> Vector:
    if activation == Activation.TANH:
        return _tanh(x)
    if activation == Activation.SIGMOID:
        return sigmoid(x)
    return where_less(x, 0.0, 0.0, x)


@inlined
def slope(activation: int, value: Vector) -> Vector:
    """The derivative of the activation at the point where it gave `value`."""
    if activation == Activation.TANH:
        return 1 - value * value
    if activation == Activation.SIGMOID:
        return sigmoid_slope(value)
    return where_less(0.0, value, 1.0, value)
