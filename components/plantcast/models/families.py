"""The network families. A new one is a function from an architecture to its layers, and a line in `FAMILIES`."""

from collections.abc import Callable
from functools import partial
from itertools import cycle, pairwise
from typing import NamedTuple

from ..config import Architecture
from ..errors import ConfigError
from ..utils.names import suggest
from .layers import LSTM, Dense, Layer, PooledConvolution, TemporalConvolutions


class Family(NamedTuple):
    """`layers` takes the number of inputs. Its last layer has the last of `units`, and dropout follows each."""

    layers: Callable[[Architecture, int], list[Layer]]
    convolutional: bool = False


def _lstm(architecture: Architecture, inputs: int) -> list[Layer]:
    sizes = zip(pairwise((inputs, *architecture.units)), cycle(architecture.cells))
    return [LSTM(before, units, cell, architecture.recurrent_dropout) for (before, units), cell in sizes]


def _lstm_behind(front: Callable[[int, int, int], Layer], architecture: Architecture, inputs: int) -> list[Layer]:
    return [front(inputs, architecture.filters, architecture.kernel), *_lstm(architecture, architecture.filters)]


def _mlp(architecture: Architecture, inputs: int) -> list[Layer]:
    return [Dense(*sizes) for sizes in pairwise((inputs, *architecture.units))]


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
