"""Pretraining the autoencoder on the training rows. Its encoder is then frozen."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from ..config import Area, AutoencoderSettings, Recipe
from ..data.splits import spread_out
from ..models.autoencoder import Autoencoder, autoencoder_shape
from ..models.encoder import Encoder, EncoderShape
from .dataset import Dataset
from .learner import Batches, Curve, learn, masked_loss

_SAMPLED_ROWS = 4096
_LEAST_SPREAD = 1e-4  # a code unit that moves less has collapsed


class Pretrained(NamedTuple):
    encoder: Encoder
    curve: Curve  # the root mean square reconstruction error, in the unit range

    def live_units(self) -> int:
        return int((self.encoder.code_spread > _LEAST_SPREAD).sum())

    def save(self, folder: Path) -> None:
        save_file(self.encoder.state_dict(), folder / "encoder.safetensors")
        summary = {"shape": self.encoder.shape.model_dump(), "curve": asdict(self.curve)}
        (folder / "encoder.json").write_text(json.dumps(summary))

    @classmethod
    def load(cls, folder: Path) -> "Pretrained":
        summary = json.loads((folder / "encoder.json").read_text())
        encoder = Encoder(EncoderShape(**summary["shape"]))
        encoder.load_state_dict(load_file(folder / "encoder.safetensors"))
        return cls(encoder.eval(), Curve(**summary["curve"]))


def pretrain(dataset: Dataset, area: Area, settings: AutoencoderSettings | None = None) -> Pretrained:
    model, curve = fit_autoencoder(dataset, area, settings or area.autoencoder)
    return Pretrained(model.encoder, curve)


def fit_autoencoder(dataset: Dataset, area: Area, settings: AutoencoderSettings) -> tuple[Autoencoder, Curve]:
    """Stops early on the validation period, if the dataset has one."""
    inputs = dataset.data.inputs
    encoder = unit_range_encoder(dataset, autoencoder_shape(inputs.shape[1], settings))
    model = Autoencoder(encoder, torch.Generator().manual_seed(area.seed))
    held_out = sampled_rows(dataset, dataset.split.validation)

    @torch.no_grad()
    def validate(judged: Autoencoder) -> float:
        return masked_loss(judged(held_out.to(judged.encoder.low.device)), "rmse").item()

    recipe = pretraining_recipe(settings)
    curve = learn(
        model,
        lambda rows: model(rows).square().mean().add(1e-12).sqrt(),
        row_batches(dataset, recipe, area.seed),
        recipe,
        area.accelerator,
        validate if len(held_out) else None,
    )
    standardise_code(encoder, dataset)
    return model, curve


def pretraining_recipe(settings: AutoencoderSettings) -> Recipe:
    schedule = settings.model_dump(include={"epochs", "patience", "samples_per_epoch"})
    return Recipe(learning_rate=0.003, batch=256, average_weights=False, **schedule)


def row_batches(dataset: Dataset, recipe: Recipe, seed: int) -> Batches:
    rows = np.flatnonzero(dataset.recorded[: dataset.split.train.stop])
    inputs = np.ascontiguousarray(dataset.data.inputs[: dataset.split.train.stop])
    return Batches(lambda chosen: torch.from_numpy(inputs[rows[chosen]]), len(rows), recipe, seed)


def sampled_rows(dataset: Dataset, period: range) -> torch.Tensor:
    rows = period.start + np.flatnonzero(dataset.recorded[period.start : period.stop])
    return torch.from_numpy(np.ascontiguousarray(dataset.data.inputs[spread_out(rows, _SAMPLED_ROWS)]))


def unit_range_encoder(dataset: Dataset, shape: EncoderShape) -> Encoder:
    """An untrained encoder whose min-max scaling is the training rows', less the rarest extremes."""
    encoder = Encoder(shape)
    low, high = np.quantile(sampled_rows(dataset, dataset.split.train).numpy(), [0.002, 0.998], axis=0)
    encoder.low.copy_(torch.from_numpy(low))
    encoder.span.copy_(torch.from_numpy(np.maximum(high - low, 1.0)))
    return encoder


@torch.no_grad()
def standardise_code(encoder: Encoder, dataset: Dataset) -> Encoder:
    code = encoder(encoder.to_unit_range(sampled_rows(dataset, dataset.split.train)))
    encoder.code_center.copy_(code.mean(0))
    encoder.code_spread.copy_(code.std(0).clamp(min=_LEAST_SPREAD))
    return encoder.eval()
