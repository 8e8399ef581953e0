"""The network families. A new one is a function from an architecture to its layers, and a line in `FAMILIES`."""

from collections.abc import Callable
from functools import partial
from itertools import cycle, pairwise
from typing import NamedTuple

from torch import nn

from ..config import Architecture
from ..errors import ConfigError
from ..names import suggest
from .convolutions import PooledConvolution, TemporalConvolutions
from .lstm import LSTMLayer


class Family(NamedTuple):
    """`layers` are causal, map [batch, steps, inputs] to [batch, steps, last units], and each gets dropout."""

    layers: Callable[[Architecture, int], list[nn.Module]]
    convolutional: bool = False


def _lstm(architecture: Architecture, inputs: int) -> list[nn.Module]:
    sizes = zip(pairwise((inputs, *architecture.units)), cycle(architecture.cells))
    return [LSTMLayer(before, units, cell, architecture.recurrent_dropout) for (before, units), cell in sizes]


def _lstm_behind(
    front: Callable[[int, int, int], nn.Module], architecture: Architecture, inputs: int
) -> list[nn.Module]:
    return [
        front(inputs, architecture.filters, architecture.kernel),
        *_lstm(architecture, architecture.filters),
    ]


def _mlp(architecture: Architecture, inputs: int) -> list[nn.Module]:
    return [nn.Sequential(nn.Linear(*sizes), nn.ReLU()) for sizes in pairwise((inputs, *architecture.units))]


FAMILIES = {
    "lstm": Family(_lstm),
    "cnn-lstm": Family(partial(_lstm_behind, PooledConvolution), convolutional=True),
    "tcn-lstm": Family(partial(_lstm_behind, TemporalConvolutions), convolutional=True),
    "mlp": Family(_mlp),
}


def family(name: str) -> Family:
    if name not in FAMILIES:
        raise ConfigError(f"There is no network family '{name}'. {suggest(name, FAMILIES)}")
    return FAMILIES[name]
