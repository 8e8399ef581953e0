"""The torch module that trains a network. Its parameters have the names in `Network.shapes`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..models import layers
from ..models.network import Network
from .convolutions import PooledConvolution, TemporalConvolutions
from .dropout import Dropout
from .lstm import LSTMLayer
from .weights import initialise


class Dense(nn.Linear):
    def forward(self, sequence: Tensor) -> Tensor:
        return super().forward(sequence).relu()


# Each module takes its layer's fields as arguments.
MODULES: dict[type, Callable[..., nn.Module]] = {
    layers.LSTM: LSTMLayer,
    layers.Dense: Dense,
    layers.PooledConvolution: PooledConvolution,
    layers.TemporalConvolutions: TemporalConvolutions,
}


class NetworkModule(nn.Module):
    def __init__(self, network: Network, generator: torch.Generator) -> None:
        super().__init__()
        specified: list[Any] = network.layers
        self.horizon = network.widths.horizon
        self.layers = nn.ModuleList(MODULES[type(layer)](*layer) for layer in specified)
        self.head = nn.Linear(network.architecture.units[-1], network.sizes[1])
        initialise(self, generator)
        if network.architecture.anchored:
            nn.init.zeros_(self.head.weight)  # training starts from the base forecast

    def forward(self, sequence: Tensor, dropout: Dropout | None = None) -> Tensor:
        generator = dropout.generator if dropout else None
        for layer in self.layers:
            sequence = layer(sequence, generator) if isinstance(layer, LSTMLayer) else layer(sequence)
            if layer is self.layers[-1]:
                sequence = sequence[:, -self.horizon :]
            if dropout:
                sequence = dropout(sequence)
        return self.head(sequence)

    @torch.no_grad()
    def on_array(self, sequence: np.ndarray) -> np.ndarray:
        return self(torch.from_numpy(sequence).to(self.head.weight.device)).numpy(force=True)
