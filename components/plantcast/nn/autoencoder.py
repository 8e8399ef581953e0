"""Encoders in torch, and the salt paper's autoencoder: tags, a ReLU layer, the code, and back again."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..models.encoder import ROWS_AT_ONCE, Encoder, EncoderShape
from .weights import initialise


class Autoencoder(nn.Module):
    def __init__(self, shape: EncoderShape, generator: torch.Generator) -> None:
        super().__init__()
        self.shape = shape
        self.encoder = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise(shape.sizes))
        self.decoder = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise(shape.sizes[::-1]))
        initialise(self, generator)

    def forward(self, rows: Tensor) -> Tensor:
        """[rows, tags] in the unit range -> the error of their reconstruction"""
        code = _encode(self.shape, [dict(layer.named_parameters()) for layer in self.encoder], rows)
        return self.decoder[1](self.decoder[0](code).relu()) - rows


def torch_code(encoder: Encoder, inputs: np.ndarray) -> Tensor:
    """`encoder.encode` of scaled rows, as torch rounds it. Training is chaotic, so a seed's model depends on that."""
    layers = [{name: torch.tensor(array) for name, array in layer.items()} for layer in encoder.layers]
    parts = (inputs[start : start + ROWS_AT_ONCE] for start in range(0, len(inputs), ROWS_AT_ONCE))
    return torch.cat([_encode(encoder.shape, layers, torch.from_numpy(encoder.to_unit_range(rows))) for rows in parts])


def _encode(shape: EncoderShape, layers: list[dict], values: Tensor) -> Tensor:
    functions = {"linear": torch.clone, "relu": torch.relu, "sigmoid": torch.sigmoid}
    for layer, name in zip(layers, shape.activations, strict=True):
        values = functional.linear(values, layer["weight"], layer["bias"])
        values = shape.normal_density(values, torch.exp) if name == "normal" else functions[name](values)
    return values
