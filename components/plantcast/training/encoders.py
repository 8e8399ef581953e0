"""The encoders that a network may read in place of the observed tags. All give as many features."""

from dataclasses import replace

import numpy as np
import torch

from ..config import Area
from ..models.encoder import Encoder
from ..models.layers import affine_shapes
from ..nn.backend import TORCH
from ..nn.parameters import Parameters
from .dataset import Dataset
from .learner import Batches, learn, masked_loss
from .pca import fit_pca
from .pretraining import pretraining_recipe, with_weights

_PREDICTIVE_EPOCHS = 6
_PREDICTION_SHARE = 0.3  # of the loss, beside the reconstruction


def encoder_for(features: str, autoencoder: Encoder, dataset: Dataset, area: Area) -> Encoder:
    if features == "pca":
        pca, code = fit_pca(dataset, autoencoder.shape.sizes[-1]).encoder, autoencoder.shape.sizes[-1]
        # A code can be wider than the table, and the components cannot.
        weights = {name: np.resize(each, (code, *each.shape[1:])) for name, each in pca.weights.items()}
        shape = pca.shape.model_copy(update={"sizes": (pca.shape.sizes[0], code)})
        return with_weights(replace(pca, shape=shape), weights, dataset)
    return fit_predictive_encoder(autoencoder, dataset, area) if features == "predictive" else autoencoder


def fit_predictive_encoder(autoencoder: Encoder, dataset: Dataset, area: Area) -> Encoder:
    """The autoencoder, trained further so that its code also predicts the targets' changes at three steps."""
    data, count, origins = dataset.data, len(dataset.schema.targets), dataset.origins(dataset.split.train)
    steps = np.quantile(dataset.schema.lead_steps, [0.1, 0.5, 1]).astype(int)
    changes = data.labels[origins[:, None] + steps, :count] - data.inputs[origins, None, :count]
    changes = changes.reshape(len(origins), -1)
    changes /= np.nansum(np.abs(changes), axis=0) / np.maximum((~np.isnan(changes)).sum(axis=0), 1) + 1e-6
    head = affine_shapes("head", changes.shape[1], autoencoder.shape.sizes[-1])
    parameters = Parameters(autoencoder.shapes() | autoencoder.shapes("decoder") | head, torch.Generator())
    for name, weight in parameters.named().items():
        weight.data = torch.tensor(autoencoder.weights.get(name, np.zeros(weight.shape, np.float32)))
    spread = torch.tensor(autoencoder.code_spread).clamp(min=0.01)

    def take(chosen: np.ndarray) -> tuple[torch.Tensor, ...]:
        rows = autoencoder.to_unit_range(data.inputs[origins[chosen]])
        return torch.from_numpy(rows), torch.from_numpy(changes[chosen])

    def loss(batch: tuple[torch.Tensor, ...]) -> torch.Tensor:
        (rows, wanted), weights = batch, parameters.named()
        code = autoencoder.encode(rows, TORCH, weights)
        predicted = TORCH.affine(weights, "head", (code - code.mean(0)) / spread.to(code))
        reconstruction = masked_loss(autoencoder.reconstruction_error(rows, TORCH, weights), "rmse")
        return reconstruction + _PREDICTION_SHARE * masked_loss(predicted - wanted, "mae")

    epochs = min(area.autoencoder.epochs, _PREDICTIVE_EPOCHS)
    recipe = pretraining_recipe(area.autoencoder).model_copy(update={"epochs": epochs})
    learn(parameters, loss, Batches(take, len(origins), recipe, area.seed), recipe, area.accelerator)
    return with_weights(autoencoder, {name: parameters.export()[name] for name in autoencoder.weights}, dataset)
