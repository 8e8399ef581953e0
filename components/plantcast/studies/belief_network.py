"""A deep belief network: restricted Boltzmann machines, stacked and trained one after the other."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..config import Area
from ..models.autoencoder import autoencoder_shape
from ..models.encoder import Encoder
from ..models.weights import initialise
from ..training.dataset import Dataset
from ..training.learner import Curve, learn, masked_loss
from ..training.pretraining import (
    Pretrained,
    pretraining_recipe,
    row_batches,
    sampled_rows,
    standardise_code,
    unit_range_encoder,
)


class BeliefNetwork(nn.Module):
    """Each layer of the encoder is one machine's weights and hidden biases. Values are probabilities."""

    def __init__(self, encoder: Encoder, generator: torch.Generator) -> None:
        super().__init__()
        self.encoder, self.generator = encoder, generator
        self.visible_biases = nn.ParameterList(torch.zeros(size) for size in encoder.shape.sizes[:-1])
        initialise(self, generator)

    @torch.no_grad()
    def start(self, level: int, rows: Tensor) -> None:
        """Only this machine learns from here on, and it starts from its inputs' means."""
        self.requires_grad_(False)
        self.encoder.layers[level].requires_grad_(True)
        self.visible_biases[level].requires_grad_(True).copy_(self._visible(level, rows).mean(0).logit(0.01))

    def contrast(self, level: int, rows: Tensor) -> Tensor:
        """The gradient of this gap in free energy is one step of contrastive divergence."""
        with torch.no_grad():
            visible = self._visible(level, rows)
            chances = self._up(level, visible)
            hidden = torch.rand(chances.shape, generator=self.generator).to(chances.device) < chances
            imagined = self._down(level, hidden.float())
        return (self._free_energy(level, visible) - self._free_energy(level, imagined)).mean()

    @torch.no_grad()
    def reconstruction_error(self, level: int, rows: Tensor) -> float:
        """Up through the machines as far as `level`, and down again."""
        rows = rows.to(self.encoder.low.device)
        values = self._visible(level + 1, rows)
        for lower in range(level, -1, -1):
            values = self._down(lower, values)
        return masked_loss(values - self._visible(0, rows), "rmse").item()

    def _visible(self, level: int, rows: Tensor) -> Tensor:
        values = self.encoder.to_unit_range(rows)
        for lower in range(level):
            values = self._up(lower, values)
        return values

    def _up(self, level: int, visible: Tensor) -> Tensor:
        return self.encoder.layers[level](visible).sigmoid()

    def _down(self, level: int, hidden: Tensor) -> Tensor:
        return (hidden @ self.encoder.layers[level].get_parameter("weight") + self.visible_biases[level]).sigmoid()

    def _free_energy(self, level: int, visible: Tensor) -> Tensor:
        return -visible @ self.visible_biases[level] - functional.softplus(self.encoder.layers[level](visible)).sum(1)


def fit_belief_network(dataset: Dataset, area: Area) -> Pretrained:
    """With the autoencoder's sizes and schedule. The curve is the last machine's, so it is the whole stack's error."""
    shape = autoencoder_shape(dataset.data.inputs.shape[1], area.autoencoder)
    encoder = unit_range_encoder(dataset, shape.model_copy(update={"activations": ("sigmoid", "sigmoid")}))
    model = BeliefNetwork(encoder, torch.Generator().manual_seed(area.seed))
    recipe, held_out = pretraining_recipe(area.autoencoder), sampled_rows(dataset, dataset.split.validation)

    def train_machine(level: int) -> Curve:
        model.start(level, sampled_rows(dataset, dataset.split.train))
        return learn(
            model,
            partial(model.contrast, level),
            row_batches(dataset, recipe, area.seed),
            recipe,
            area.accelerator,
            lambda judged: judged.reconstruction_error(level, held_out),
        )

    curves = [train_machine(level) for level in range(len(encoder.layers))]
    return Pretrained(standardise_code(encoder, dataset), curves[-1])
