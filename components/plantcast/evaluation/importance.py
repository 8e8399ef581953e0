"""Feature importance: how far the forecast moves when one tag is replaced by its mean."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..data.preprocessing import ModelInputs
from ..forecaster.forecaster import PointModel
from ..models.component import BLOCK
from ..models.ensemble import Ensemble, TargetModel
from ..utils.threads import parallel_map, single_threaded

_MAX_TAGS = 20
_PERIODS, _ORIGINS_IN_PERIOD = 5, 6
OTHERS = "all other tags together"


def feature_importance(model: PointModel, data: ModelInputs) -> pd.DataFrame:
    """[tags, targets]: the mean shift in plant units with the tag at its mean, over origins spread through `data`.

    A target's present level is not counted as its own influence. Empty if `data` is shorter than a horizon.
    """
    schema, last = data.schema, len(data.step_numbers) - 1 - data.schema.horizon
    if last < 0:
        return pd.DataFrame(columns=list(schema.targets), dtype=float)
    ends = np.linspace(last // 4, last, _PERIODS).astype(int)[:, None]
    # Origins that share a block share its work.
    origins = np.unique(
        (ends - data.step_numbers[ends] % BLOCK * np.linspace(0, 1, _ORIGINS_IN_PERIOD)).astype(int).clip(0)
    )
    if model.ensemble:  # adapting again without a tag would let the others stand in for it
        with single_threaded():
            fixed = [
                _without_adaptation(each, data, target, last) for target, each in enumerate(model.ensemble.targets)
            ]
        model = replace(model, ensemble=Ensemble(fixed))
    count, spread = len(schema.targets), model.preprocessor.statistics.spread

    def changes_without(columns: np.ndarray) -> np.ndarray:
        inputs, labels = data.inputs.copy(order="F"), data.labels.copy(order="F")
        inputs[:, columns] = 0
        labels[:, columns[columns < count]] *= bool(not schema.horizon)  # the medians read them
        levels = inputs[origins, None, :count] * spread[:count] if model.ensemble and schema.horizon else 0
        return model.predict(replace(data, inputs=inputs, labels=labels), origins).values - levels

    ranked = np.argsort(-model.shares(), kind="stable")  # trying each of hundreds would take minutes
    groups = {schema.columns[column]: np.array([column]) for column in ranked[:_MAX_TAGS]}
    if len(ranked) > _MAX_TAGS:
        groups[OTHERS] = ranked[_MAX_TAGS:]
    whole, *hidden = parallel_map(changes_without, [ranked[:0], *groups.values()])
    return pd.DataFrame([np.abs(each - whole).mean(axis=(0, 1)) for each in hidden], list(groups), schema.targets)


def _without_adaptation(model: TargetModel, data: ModelInputs, target: int, row: int) -> TargetModel:
    linear = model.linear and replace(
        model.linear, weights=model.linear.adapted_weights(data, target, row), adaptation=0
    )
    return replace(model, linear=linear, is_adaptive=False)
