"""One LSTM layer on the torch backend, as a module."""

import torch

from plantcast.models.layers import LSTM
from plantcast.nn.backend import TorchBackend
from plantcast.nn.parameters import Parameters


class LSTMLayer(Parameters):
    def __init__(self, inputs, units, cell, recurrent_dropout=0.0):
        self.layer = LSTM(inputs, units, cell, recurrent_dropout)
        super().__init__(self.layer.shapes("one"), torch.Generator().manual_seed(0))

    @property
    def weight(self):
        return self.values[0]

    def forward(self, sequence, generator=None):
        return self.layer.apply(TorchBackend(generator), self.named(), "one", sequence)
