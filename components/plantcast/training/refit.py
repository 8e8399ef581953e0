"""The best trial's recipe, fitted again on all records."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..config import Area
from ..forecaster.control_stats import ControlStats, fit_control_stats
from ..forecaster.forecaster import PointModel
from ..models.budget import MAX_ENSEMBLE_PARAMETERS, MAX_PARAMETERS
from ..models.drift import DriftDetector
from ..models.ensemble import fit_ensemble
from ..models.network import ResidualCorrector
from .allocator import return_freed_memory
from .dataset import Dataset
from .pretraining import fit_autoencoder
from .trainer import NetworkTrainer, TrainedNetwork


class Refitted(NamedTuple):
    model: PointModel
    controls: dict[str, ControlStats]
    drift: DriftDetector


def refit_on_all_records(dataset: Dataset, area: Area, best: TrainedNetwork, encoder_epochs: int) -> Refitted:
    """No records are left to stop on, so each part trains for as many epochs as validation gave it.

    The autoencoder is fitted even for a network that reads raw tags, since monitoring needs it.
    """
    dataset, network, base = dataset.with_all_records(), best.model.network, None
    settings = area.autoencoder.model_copy(update={"epochs": encoder_epochs})
    encoder, _ = fit_autoencoder(dataset, area.model_copy(update={"autoencoder": settings}))
    return_freed_memory(dataset.table.size)
    if best.model.ensemble:
        # More records may support more terms, but only as many as the network leaves room for.
        budget = min(
            max(MAX_PARAMETERS - network.n_parameters, best.model.ensemble.n_parameters), MAX_ENSEMBLE_PARAMETERS
        )
        base = fit_ensemble(dataset.data, dataset.origins(dataset.split.train), area.base, budget)
    recipe = area.recipe.model_copy(update={"epochs": best.curve.best_epoch})
    model = (
        NetworkTrainer(dataset, encoder, base, area.accelerator).train(network.architecture, recipe, best.seed).model
    )
    if isinstance(network, ResidualCorrector) and isinstance(model.network, ResidualCorrector):
        model = replace(model, network=replace(model.network, correction_weight=network.correction_weight))
    return Refitted(
        model,
        fit_control_stats(dataset.preprocessor, dataset.table.to_numpy(), dataset.data),
        DriftDetector.fit(encoder, dataset.data.inputs, np.flatnonzero(dataset.recorded)),
    )
