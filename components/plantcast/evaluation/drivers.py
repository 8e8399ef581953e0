"""Which tags drive a forecast: how far it moves when one of them is hidden."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..data.preprocessing import Prepared
from ..forecaster.model import PointModel
from ..models.base import BLOCK
from ..threads import on_one_core, side_by_side

_MOST_TAGS = 20
_STRETCHES, _ORIGINS_IN_STRETCH = 5, 6
OTHERS = "all other tags together"


def drivers(model: PointModel, data: Prepared) -> pd.DataFrame:
    """[tags, targets]: the mean shift in plant units with the tag at its mean, over origins spread through `data`.

    A target's present level is not counted as its own influence. Empty if `data` is shorter than a horizon.
    """
    layout, last = data.layout, len(data.step_numbers) - 1 - data.layout.horizon
    if last < 0:
        return pd.DataFrame(columns=list(layout.targets), dtype=float)
    ends = np.linspace(last // 4, last, _STRETCHES).astype(int)[:, None]
    # Origins that share a block share its work.
    origins = np.unique(
        (ends - data.step_numbers[ends] % BLOCK * np.linspace(0, 1, _ORIGINS_IN_STRETCH)).astype(int).clip(0)
    )
    if model.base:  # adapting again without a tag would let the others stand in for it
        paths = [
            path._replace(weights=path.adapted(data, target, last, model.base.adaptation))
            for target, path in enumerate(model.base.paths)
        ]
        model = replace(model, base=replace(model.base, paths=paths, adaptation=0))
    count, spread = len(layout.targets), model.preprocessor.statistics.spread

    def changes_without(columns: np.ndarray) -> np.ndarray:
        inputs = data.inputs.copy(order="F")
        inputs[:, columns] = 0
        levels = inputs[origins, None, :count] * spread[:count] if model.base else 0
        return model.predict(replace(data, inputs=inputs), origins).values - levels

    ranked = _likeliest_first(model)
    groups = {layout.columns[column]: np.array([column]) for column in ranked[:_MOST_TAGS]}
    if len(ranked) > _MOST_TAGS:
        groups[OTHERS] = ranked[_MOST_TAGS:]
    with on_one_core():  # the limit is for the whole process, so threads must not each restore it
        whole, *hidden = side_by_side(changes_without, [ranked[:0], *groups.values()])
    return pd.DataFrame([np.abs(each - whole).mean(axis=(0, 1)) for each in hidden], list(groups), layout.targets)


def _likeliest_first(model: PointModel) -> np.ndarray:
    """Columns by their weight in the linear paths, since trying each of hundreds would take minutes."""
    shares = np.zeros(len(model.preprocessor.layout.columns))
    for path in model.base.paths if model.base else ():
        past, ahead = path.terms.history_terms[:, 0], path.terms.horizon_terms[:, 0]
        columns = np.r_[np.resize(past, len(path.weights) - len(ahead)), ahead]
        sizes = np.bincount(columns, path.weights**2 * path.gram.diagonal(), len(shares))
        shares = np.maximum(shares, sizes / max(sizes.sum(), 1e-30))
    return np.argsort(-shares, kind="stable")
