"""A deep belief network: restricted Boltzmann machines, stacked and trained one after the other."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from ..config import Area
from ..models.backend import Weights
from ..models.encoder import autoencoder_shape
from ..nn.backend import TORCH
from ..nn.parameters import Parameters
from ..training.dataset import Dataset
from ..training.learner import learn, masked_loss
from ..training.pretraining import (
    Pretrained,
    pretraining_recipe,
    row_batches,
    sampled_rows,
    untrained_encoder,
    with_weights,
)


def fit_belief_network(dataset: Dataset, area: Area) -> Pretrained:
    """With the autoencoder's sizes and schedule. The curve is the last machine's, so it is the whole stack's error."""
    shape = autoencoder_shape(dataset.data.inputs.shape[1], area.autoencoder)
    encoder = untrained_encoder(dataset, shape.model_copy(update={"activations": ("sigmoid", "sigmoid")}))
    generator, recipe = torch.Generator().manual_seed(area.seed), pretraining_recipe(area.autoencoder)
    parameters = Parameters(
        encoder.shapes() | {f"visible.{level}.bias": (shape.sizes[level],) for level in (0, 1)}, generator
    )
    train, held_out = (
        encoder.to_unit_range(sampled_rows(dataset, each)) for each in (dataset.split.train, dataset.split.validation)
    )

    def contrast(level: int, rows: Tensor) -> Tensor:
        """The gradient of this gap in free energy is one step of contrastive divergence."""
        weights = parameters.named()
        with torch.no_grad():
            visible, chances = _up(weights, level, rows), _up(weights, level + 1, rows)
            hidden = torch.rand(chances.shape, generator=generator).to(chances.device) < chances
            sampled = _down(weights, level, hidden.float())
        return (_free_energy(weights, level, visible) - _free_energy(weights, level, sampled)).mean()

    def reconstruction_error(level: int, current: Parameters) -> float:
        weights, rows = current.named(), current.tensor(held_out)
        values = _up(weights, level + 1, rows)
        for lower in range(level, -1, -1):
            values = _down(weights, lower, values)
        return masked_loss(values - rows, "rmse").item()

    for level in (0, 1):  # only this machine learns, and it starts from its inputs' means
        for name, weight in (weights := parameters.named()).items():
            weight.requires_grad_(f".{level}." in name)
        weights[f"visible.{level}.bias"].data.copy_(_up(weights, level, torch.from_numpy(train)).mean(0).logit(0.01))
        batches, validate = row_batches(dataset, encoder, recipe, area.seed), partial(reconstruction_error, level)
        curve = learn(parameters, partial(contrast, level), batches, recipe, area.accelerator, validate)
    return Pretrained(with_weights(encoder, parameters.export(), dataset), curve)


def _up(weights: Weights, levels: int, values: Tensor) -> Tensor:
    """The probabilities after the first `levels` machines."""
    for level in range(levels):
        values = TORCH.affine(weights, f"layers.{level}", values).sigmoid()
    return values


def _down(weights: Weights, level: int, hidden: Tensor) -> Tensor:
    return (hidden @ weights[f"layers.{level}.weight"] + weights[f"visible.{level}.bias"]).sigmoid()


def _free_energy(weights: Weights, level: int, visible: Tensor) -> Tensor:
    hidden = functional.softplus(TORCH.affine(weights, f"layers.{level}", visible))
    return -visible @ weights[f"visible.{level}.bias"] - hidden.sum(1)
