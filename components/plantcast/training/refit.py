"""The winner's recipe, fitted again on all records."""

from ..config import Area
from ..forecaster.model import PointModel
from ..models.budget import MOST_IN_ALL, MOST_IN_BASE
from ..models.weights import count_weights
from .base import fit_base
from .dataset import Dataset
from .networks import Trained, Workshop
from .pretraining import pretrain


def refit(dataset: Dataset, area: Area, winner: Trained, encoder_epochs: int) -> PointModel:
    """No records are left to stop on, so each part trains for as many epochs as validation gave it."""
    dataset, model = dataset.with_all_records(), winner.model
    encoder = base = gain = None
    if model.encoder:
        encoder = pretrain(dataset, area, area.autoencoder.model_copy(update={"epochs": encoder_epochs})).encoder
    if model.base:
        # More records may support more terms, but only as many as the network leaves room for.
        room = max(MOST_IN_ALL - count_weights(model.network), model.base.parameters())
        base = fit_base(dataset.data, dataset.origins(dataset.split.train), area.base, min(room, MOST_IN_BASE))
        gain = model.network.get_parameter("gain")
    recipe = winner.recipe.model_copy(update={"epochs": winner.curve.best_epoch})
    workshop = Workshop(dataset, encoder, base, area.accelerator)
    return workshop.train(model.network.architecture, recipe, winner.seed, gain=gain).model
