"""Pretraining the autoencoder on the training rows. Its encoder is then frozen."""

from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np
import torch

from ..config import Area, AutoencoderSettings, Recipe
from ..data.schema import TableSchema
from ..data.splits import stratified_sample
from ..models.backend import Weights
from ..models.encoder import Encoder, EncoderShape, autoencoder_shape
from ..nn.backend import TORCH
from ..nn.parameters import Parameters
from ..utils.state import State
from .dataset import Dataset
from .learner import Batches, LearningCurve, learn, masked_loss

_SAMPLED_ROWS = 4096
_MIN_SPREAD = 1e-4  # a code unit that moves less has collapsed


class Pretrained(NamedTuple):
    encoder: Encoder
    curve: LearningCurve  # the root mean square reconstruction error, in the unit range

    def live_units(self) -> int:
        return int((self.encoder.code_spread > _MIN_SPREAD).sum())

    def to_state(self) -> State:
        return {"encoder": self.encoder.to_state(), "curve": asdict(self.curve)}

    @classmethod
    def from_state(cls, state: State, schema: TableSchema) -> "Pretrained":
        return cls(Encoder.from_state(state["encoder"], schema), LearningCurve(**state["curve"]))


def fit_autoencoder(dataset: Dataset, area: Area) -> Pretrained:
    """The salt paper's: tags, a ReLU layer, the code, and back. It stops early if there is a validation period."""
    encoder = untrained_encoder(dataset, autoencoder_shape(dataset.data.inputs.shape[1], area.autoencoder))
    parameters = Parameters(encoder.shapes() | encoder.shapes("decoder"), torch.Generator().manual_seed(area.seed))
    held_out = encoder.to_unit_range(sampled_rows(dataset, dataset.split.validation))

    def loss(rows: torch.Tensor) -> torch.Tensor:
        return encoder.reconstruction_error(rows, TORCH, parameters.named()).square().mean().add(1e-12).sqrt()

    def validate(current: Parameters) -> float:
        return masked_loss(
            encoder.reconstruction_error(current.tensor(held_out), TORCH, current.named()), "rmse"
        ).item()

    batches = row_batches(dataset, encoder, recipe := pretraining_recipe(area.autoencoder), area.seed)
    curve = learn(parameters, loss, batches, recipe, area.accelerator, validate if len(held_out) else None)
    return Pretrained(with_weights(encoder, parameters.export(), dataset), curve)


def pretraining_recipe(settings: AutoencoderSettings) -> Recipe:
    schedule = settings.model_dump(include={"epochs", "patience", "samples_per_epoch"})
    return Recipe(optimizer="adamw", learning_rate=0.003, batch=256, average_weights=False, **schedule)


def row_batches(dataset: Dataset, encoder: Encoder, recipe: Recipe, seed: int) -> Batches:
    """The training rows, in the encoder's unit range."""
    rows = np.flatnonzero(dataset.recorded[: dataset.split.train.stop])
    inputs = np.ascontiguousarray(dataset.data.inputs[: dataset.split.train.stop])
    return Batches(
        lambda chosen: torch.from_numpy(encoder.to_unit_range(inputs[rows[chosen]])), len(rows), recipe, seed
    )


def sampled_rows(dataset: Dataset, period: range) -> np.ndarray:
    rows = period.start + np.flatnonzero(dataset.recorded[period.start : period.stop])
    return np.ascontiguousarray(dataset.data.inputs[stratified_sample(rows, _SAMPLED_ROWS)])


def untrained_encoder(dataset: Dataset, shape: EncoderShape) -> Encoder:
    """It has only its min-max scaling: that of the training rows, less the rarest extremes."""
    low, high = np.quantile(sampled_rows(dataset, dataset.split.train), [0.002, 0.998], axis=0)
    return Encoder(
        shape, low.astype(np.float32), np.maximum(high - low, 1.0).astype(np.float32), {}, np.empty(0), np.empty(0)
    )


def with_weights(encoder: Encoder, weights: Weights, dataset: Dataset) -> Encoder:
    """The encoder with these trained weights, and with its code standardised on the training rows."""
    encoder = replace(encoder, weights=weights)
    code = torch.from_numpy(encode_in_torch(encoder, encoder.to_unit_range(sampled_rows(dataset, dataset.split.train))))
    return replace(encoder, code_center=code.mean(0).numpy(), code_spread=code.std(0).clamp(min=_MIN_SPREAD).numpy())


def encode_in_torch(encoder: Encoder, values: np.ndarray) -> np.ndarray:
    """Training magnifies rounding, so NumPy's here would give each seed another model."""
    weights = {name: torch.tensor(array) for name, array in encoder.weights.items()}
    return encoder.encode(torch.from_numpy(values), TORCH, weights).numpy()
