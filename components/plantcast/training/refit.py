"""The best trial's recipe, fitted again on all records."""

from dataclasses import replace

import numpy as np

from ..config import Area
from ..forecaster.forecaster import Forecaster, Variant
from ..forecaster.intervals import Intervals
from ..forecaster.responses import Responses
from ..models.anchored_network import AnchoredNetwork
from ..models.drift import DriftDetector
from .allocator import return_freed_memory
from .dataset import Dataset
from .pretraining import fit_autoencoder
from .search import BestTrial
from .trainer import open_trainer
from .variants import Choices, ensemble_budget, fit_other_variants


def refit_on_all_records(
    held_out: Dataset, area: Area, best: BestTrial, intervals: list[Intervals], encoder_epochs: int
) -> Forecaster:
    """No records are left to stop on, so each part trains for as many epochs as validation gave it.

    The autoencoder is fitted even for a network that reads raw tags, since monitoring needs it.
    """
    dataset, network = held_out.with_all_records(), best.trained.network
    settings = area.autoencoder.model_copy(update={"epochs": encoder_epochs})
    encoder, _ = fit_autoencoder(dataset, area.model_copy(update={"autoencoder": settings}))
    return_freed_memory(dataset.table.size)
    controls, responses = dataset.identify() if dataset.schema.controls else ({}, None)
    trainer = open_trainer(
        dataset, area.model_copy(update={"network": network.architecture}), encoder, responses, best.choices
    )
    recipe = area.recipe.model_copy(update={"epochs": best.trained.curve.best_epoch})
    model, *others = trainer.train(network.architecture, recipe, best.trained.seed).variants
    if isinstance(network, AnchoredNetwork) and isinstance(model.network, AnchoredNetwork):
        model = replace(model, network=replace(model.network, blend_weights=network.blend_weights))
    if responses and (earlier := best.trained.variants[-1].responses) and _trusted(earlier) != _trusted(responses):
        intervals = [intervals[0], *_calibrated(replace(dataset, split=held_out.split), area, responses, best.choices)]
    return Forecaster(
        [Variant(*each) for each in zip([model, *others], intervals, strict=True)],
        dataset.last_time,
        dataset.guard,
        controls,
        responses,
        DriftDetector.fit(encoder, dataset.data.inputs, np.flatnonzero(dataset.recorded)),
    )


def _trusted(responses: Responses) -> list[bool]:
    return [bool(responses.curves[responses.schema.controls.index(tag)].any()) for tag in responses.applied]


def _calibrated(dataset: Dataset, area: Area, responses: Responses, choices: Choices) -> list[Intervals]:
    """After a late step test, the held-out errors so far are those of a closed loop, and too small for a plan."""
    origins = np.concatenate([dataset.scorer.origins, dataset.sampled_origins(dataset.split.test)])
    variants = fit_other_variants(dataset, area.base, ensemble_budget(dataset.schema, 0), responses, choices)
    actual = dataset.actual_after(origins)
    return [Intervals.calibrate(area.interval, model.predict(dataset.data, origins), actual) for model, _ in variants]
