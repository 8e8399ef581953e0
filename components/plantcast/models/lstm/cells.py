"""The kinds of LSTM cell. Their gates are always sigmoids."""

from enum import IntEnum
from typing import NamedTuple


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
