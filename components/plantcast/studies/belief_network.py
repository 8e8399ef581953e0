"""A deep belief network: restricted Boltzmann machines, stacked and trained one after the other."""

from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..config import Area
from ..models.encoder import autoencoder_shape
from ..nn.weights import export, initialise
from ..training.dataset import Dataset
from ..training.learner import LearningCurve, learn, masked_loss
from ..training.pretraining import (
    Pretrained,
    pretraining_recipe,
    row_batches,
    sampled_rows,
    untrained_encoder,
    with_layers,
)


class BeliefNetwork(nn.Module):
    """Each layer is one machine's weights and hidden biases. Values are probabilities."""

    def __init__(self, sizes: tuple[int, ...], generator: torch.Generator) -> None:
        super().__init__()
        self.layers, self.generator = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes)), generator
        self.visible_biases = nn.ParameterList(torch.zeros(size) for size in sizes[:-1])
        initialise(self, generator)

    @torch.no_grad()
    def start(self, level: int, rows: Tensor) -> None:
        """Only this machine learns from here on, and it starts from its inputs' means."""
        self.requires_grad_(False)
        self.layers[level].requires_grad_(True)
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
        rows = rows.to(self.visible_biases[0].device)
        values = self._visible(level + 1, rows)
        for lower in range(level, -1, -1):
            values = self._down(lower, values)
        return masked_loss(values - self._visible(0, rows), "rmse").item()

    def _visible(self, level: int, rows: Tensor) -> Tensor:
        for lower in range(level):
            rows = self._up(lower, rows)
        return rows

    def _up(self, level: int, visible: Tensor) -> Tensor:
        return self.layers[level](visible).sigmoid()

    def _down(self, level: int, hidden: Tensor) -> Tensor:
        return (hidden @ self.layers[level].get_parameter("weight") + self.visible_biases[level]).sigmoid()

    def _free_energy(self, level: int, visible: Tensor) -> Tensor:
        return -visible @ self.visible_biases[level] - functional.softplus(self.layers[level](visible)).sum(1)


def fit_belief_network(dataset: Dataset, area: Area) -> Pretrained:
    """With the autoencoder's sizes and schedule. The curve is the last machine's, so it is the whole stack's error."""
    shape = autoencoder_shape(dataset.data.inputs.shape[1], area.autoencoder)
    encoder = untrained_encoder(dataset, shape.model_copy(update={"activations": ("sigmoid", "sigmoid")}))
    model = BeliefNetwork(shape.sizes, torch.Generator().manual_seed(area.seed))
    recipe, periods = pretraining_recipe(area.autoencoder), (dataset.split.train, dataset.split.validation)
    train, held_out = (torch.from_numpy(encoder.to_unit_range(sampled_rows(dataset, period))) for period in periods)

    def train_machine(level: int) -> LearningCurve:
        model.start(level, train)
        return learn(
            model,
            partial(model.contrast, level),
            row_batches(dataset, encoder, recipe, area.seed),
            recipe,
            area.accelerator,
            lambda current: current.reconstruction_error(level, held_out),
        )

    curves = [train_machine(level) for level in range(len(model.layers))]
    return Pretrained(with_layers(encoder, list(map(export, model.layers)), dataset), [], curves[-1])
