"""The tags of the training period: what cleaning does to them, and how they move with the targets."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.splits import spread_out
from ..training.dataset import Dataset

MOST_SHOWN = 24
_MOST_ROWS = 10_000


class Survey(NamedTuple):
    """`before` and `after` hold the shown tags, both in the standard deviations that scaling uses."""

    before: pd.DataFrame
    after: pd.DataFrame
    correlations: pd.DataFrame  # every tag that moves, with every other


def survey(dataset: Dataset) -> Survey:
    """Of a wide table it shows the targets, and then the tags most correlated with one."""
    layout, statistics = dataset.layout, dataset.preprocessor.statistics
    rows = spread_out(np.flatnonzero(dataset.recorded[: dataset.split.train.stop]), _MOST_ROWS)
    cleaned = pd.DataFrame(dataset.data.inputs[rows], columns=layout.columns)
    cleaned = cleaned.loc[:, cleaned.max() > cleaned.min()]
    matrix = np.atleast_2d(np.corrcoef(cleaned.to_numpy(), rowvar=False))
    correlations = pd.DataFrame(matrix, cleaned.columns, cleaned.columns)

    relevance = correlations.filter(layout.targets).abs().max(axis=1) + cleaned.columns.isin(layout.targets)
    shown = cleaned.columns[cleaned.columns.isin(relevance.nlargest(MOST_SHOWN).index)]
    places = dataset.table.columns.get_indexer(shown)
    before = (dataset.table.iloc[rows, places] - statistics.center[places]) / statistics.spread[places]
    return Survey(before, cleaned[shown], correlations)
