"""Choosing on validation between each target's blend and the simpler models that training has fitted."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..config import BaseSettings
from ..data.preprocessing import ModelInputs
from ..models.blend import Blend
from ..models.ensemble import Ensemble, TargetModel
from ..models.ensemble_fitting import fit_ensemble
from ..models.level import RecentMedian
from ..utils.threads import parallel_map
from .dataset import MIN_GAIN, Dataset, ValidationScorer
from .ridge import best_ridge, ridge_models

# The blend was fitted on a longer period than validation has, and a smaller lead over it seldom lasts.
_SIMPLER_GAIN = 0.03


class Choice(NamedTuple):
    """Of one target's base forecast. The refit repeats it."""

    name: str  # blend, adaptive blend, linear, ridge or persistence
    penalty: float = 0.0  # of ridge


class Base(NamedTuple):
    ensemble: Ensemble
    choices: list[Choice]
    forecasts: np.ndarray | None = None  # from the validation origins


def fit_base(
    dataset: Dataset, data: ModelInputs, settings: BaseSettings, budget: int, choices: list[Choice] | None = None
) -> Base:
    """`data` is the dataset's, as a variant reads it. Without `choices`, validation makes them."""
    origins = dataset.origins(dataset.split.train)
    ensemble = fit_ensemble(data, origins, settings, budget)
    budget //= len(ensemble.targets)
    if choices:
        models = [
            _as_chosen(model, choice, data, target, origins, budget)
            for target, (model, choice) in enumerate(zip(ensemble.targets, choices, strict=True))
        ]
        return Base(Ensemble(models), choices)
    held_out = dataset.scorer.origins

    def choose(target: int) -> tuple[TargetModel, Choice, np.ndarray]:
        model = ensemble.targets[target]
        options = {Choice("blend" if model.blend else "linear" if model.linear else "soft sensor"): model}
        if model.linear and settings.linear:
            penalty, ridge = best_ridge(_for_ridge(model, data), target, origins, held_out, budget)
            options |= {Choice("ridge", penalty): TargetModel(ridge)}
            may_adapt = bool(model.blend and not model.is_adaptive and settings.adaptation)
            others = map(Choice, ("linear", "persistence", *["adaptive blend"] * may_adapt))
            options |= {each: _as_chosen(model, each, data, target, origins, budget) for each in others}
        forecasts = [option.predict(data, target, held_out)[0] for option in options.values()]
        # The labels are the variant's own, which may have the controls' effects taken out.
        actual, level = data.labels_after(held_out)[..., target, None], data.inputs[held_out, target, None, None]
        gains = [MIN_GAIN if "blend" in choice.name else _SIMPLER_GAIN for choice in options]
        best = ValidationScorer(held_out, actual, level).best_of([each[..., None] for each in forecasts], gains)[0]
        return list(options.values())[best], list(options)[best], forecasts[best]

    models, choices, forecasts = map(list, zip(*parallel_map(choose, range(len(ensemble.targets))), strict=True))
    return Base(Ensemble(models), choices, np.stack(forecasts, axis=-1).astype(np.float32))


def _for_ridge(model: TargetModel, data: ModelInputs) -> ModelInputs:
    """Ridge prunes nothing, so it is not given a control for whose effect the linear model found no evidence."""
    assert model.linear
    terms, schema = model.linear.features.horizon_terms, data.schema
    acting = {schema.columns[column] for column in terms[terms[:, 3] == 0, 0]} | set(schema.known)
    return data.given_only(acting & {schema.columns[column] for column in data.given})


def _as_chosen(
    model: TargetModel, choice: Choice, data: ModelInputs, target: int, origins: np.ndarray, budget: int
) -> TargetModel:
    if choice.name == "ridge":
        return TargetModel(ridge_models(_for_ridge(model, data), target, origins, [choice.penalty], budget)[0])
    if choice.name == "adaptive blend":
        return replace(model, is_adaptive=bool(model.blend))
    if choice.name == "persistence":  # the linear model still gives the controls' effects, and the error scale
        return TargetModel(model.linear, (RecentMedian(1),), Blend(np.array([[0.0, 1.0]]), np.empty(0), np.empty(0)))
    return replace(model, others=(), blend=None, is_adaptive=False) if choice.name == "linear" else model
