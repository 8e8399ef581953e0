"""The winner's recipe, fitted again on all records."""

from dataclasses import replace

from ..config import Area
from ..evaluation.drift import drift_reference
from ..forecaster.experience import control_experience
from ..forecaster.model import PointModel
from ..models.budget import MOST_IN_ALL, MOST_IN_BASE
from ..models.weights import count_weights
from .allocator import return_freed_memory
from .base import fit_base
from .dataset import Dataset
from .networks import Trained, Workshop
from .pretraining import fit_autoencoder


def refit(dataset: Dataset, area: Area, winner: Trained, encoder_epochs: int) -> PointModel:
    """No records are left to stop on, so each part trains for as many epochs as validation gave it.

    The autoencoder is fitted even for a network that reads raw tags, since monitoring needs it.
    `encoder_epochs` is 0 where none was pretrained.
    """
    dataset, model = dataset.with_all_records(), winner.model
    settings = area.autoencoder.model_copy(update={"epochs": encoder_epochs or area.autoencoder.epochs})
    autoencoder, _ = fit_autoencoder(dataset, area, settings)
    return_freed_memory(dataset.table.size)
    encoder = autoencoder.encoder if model.encoder else None
    base = gain = None
    if model.base:
        # More records may support more terms, but only as many as the network leaves room for.
        room = max(MOST_IN_ALL - count_weights(model.network), model.base.parameters())
        base = fit_base(dataset.data, dataset.origins(dataset.split.train), area.base, min(room, MOST_IN_BASE))
        gain = model.network.get_parameter("gain")
    recipe = winner.recipe.model_copy(update={"epochs": winner.curve.best_epoch})
    workshop = Workshop(dataset, encoder, base, area.accelerator)
    refitted = workshop.train(model.network.architecture, recipe, winner.seed, gain=gain).model
    return replace(
        refitted,
        drift=drift_reference(autoencoder, dataset.data.inputs, dataset.recorded),
        controls=control_experience(dataset.preprocessor, dataset.table.to_numpy(), dataset.data),
    )
