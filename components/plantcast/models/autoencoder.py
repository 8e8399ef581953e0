"""The salt paper's autoencoder: tags, a ReLU layer, the code, and back again."""

import math

import torch
from torch import Tensor, nn

from ..config import AutoencoderSettings
from .encoder import Encoder, EncoderShape
from .weights import initialise

_PAPER_TAGS, _PAPER_HIDDEN, _PAPER_CODE = 589, 200, 50


def autoencoder_shape(tags: int, settings: AutoencoderSettings) -> EncoderShape:
    """The paper's 589-200-50, shrunk with the square root of a narrower table's width."""
    factor = min(1.0, math.sqrt(tags / _PAPER_TAGS))
    hidden = settings.hidden or max(8, round(_PAPER_HIDDEN * factor))
    code = settings.code or max(1, min(round(_PAPER_CODE * factor), tags - 1))
    return EncoderShape(
        sizes=(tags, hidden, code),
        activations=("relu", settings.activation),
        mean=settings.mean,
        width=settings.width,
    )


class Autoencoder(nn.Module):
    def __init__(self, encoder: Encoder, generator: torch.Generator) -> None:
        super().__init__()
        tags, hidden, code = encoder.shape.sizes
        self.encoder = encoder
        self.decoder = nn.Sequential(nn.Linear(code, hidden), nn.ReLU(), nn.Linear(hidden, tags))
        initialise(self, generator)

    def forward(self, rows: Tensor) -> Tensor:
        """[rows, tags], scaled -> the reconstruction's error in the unit range."""
        unit_rows = self.encoder.to_unit_range(rows)
        return self.decoder(self.encoder(unit_rows)) - unit_rows
