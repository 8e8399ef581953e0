"""Feature extractors: a frozen encoder turns each row of tags into a few features."""

import math
from itertools import pairwise
from typing import Literal

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor, nn

_ROWS_AT_ONCE = 4096


class EncoderShape(BaseModel, frozen=True):
    """`mean` and `width` are those of the normal density."""

    sizes: tuple[int, ...]
    activations: tuple[Literal["linear", "relu", "sigmoid", "normal"], ...]
    mean: float = 0.0
    width: float = 1.0


class Encoder(nn.Module):
    """Min-max scaling, dense layers, then standardised features. Autoencoder, PCA and DBN all end as one."""

    low: Tensor
    span: Tensor
    code_center: Tensor
    code_spread: Tensor

    def __init__(self, shape: EncoderShape) -> None:
        super().__init__()
        self.shape = shape
        self.layers = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise(shape.sizes))
        for name, size in (("low", shape.sizes[0]), ("code_center", shape.sizes[-1])):
            self.register_buffer(name, torch.zeros(size))
        for name, size in (("span", shape.sizes[0]), ("code_spread", shape.sizes[-1])):
            self.register_buffer(name, torch.ones(size))

    def to_unit_range(self, rows: Tensor) -> Tensor:
        return ((rows - self.low) / self.span).clamp(-0.5, 1.5)

    def forward(self, unit_rows: Tensor) -> Tensor:
        """[rows, tags] in the unit range -> [rows, code]"""
        for layer, activation in zip(self.layers, self.shape.activations, strict=True):
            unit_rows = self._activate(layer(unit_rows), activation)
        return unit_rows

    @torch.no_grad()
    def features(self, inputs: np.ndarray) -> np.ndarray:
        """[rows, tags], scaled -> [rows, code]"""
        codes = [self(self.to_unit_range(rows)) for rows in torch.from_numpy(inputs).split(_ROWS_AT_ONCE)]
        return ((torch.cat(codes) - self.code_center) / self.code_spread).numpy()

    def _activate(self, values: Tensor, activation: str) -> Tensor:
        if activation == "normal":
            standard = (values - self.shape.mean) / self.shape.width
            return torch.exp(-0.5 * standard.square()) / (self.shape.width * math.sqrt(2 * math.pi))
        return values if activation == "linear" else getattr(torch, activation)(values)
