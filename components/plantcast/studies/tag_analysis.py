"""The tags of the training period: what cleaning does to them, and how they move with the targets."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.splits import stratified_sample
from ..training.dataset import Dataset

MAX_SHOWN = 24
_MAX_ROWS = 10_000


class TagAnalysis(NamedTuple):
    """`before` and `after` hold the shown tags, both in the standard deviations that scaling uses."""

    before: pd.DataFrame
    after: pd.DataFrame
    correlations: pd.DataFrame  # every tag that moves, with every other


def analyse_tags(dataset: Dataset) -> TagAnalysis:
    """Of a wide table it shows the targets, and then the tags most correlated with one."""
    schema, statistics = dataset.schema, dataset.preprocessor.statistics
    rows = stratified_sample(np.flatnonzero(dataset.recorded[: dataset.split.train.stop]), _MAX_ROWS)
    cleaned = pd.DataFrame(dataset.data.inputs[rows], columns=schema.columns)
    cleaned = cleaned.loc[:, cleaned.max() > cleaned.min()]
    matrix = np.atleast_2d(np.corrcoef(cleaned.to_numpy(), rowvar=False))
    correlations = pd.DataFrame(matrix, cleaned.columns, cleaned.columns)

    relevance = correlations.filter(schema.targets).abs().max(axis=1) + cleaned.columns.isin(schema.targets)
    shown = cleaned.columns[cleaned.columns.isin(relevance.nlargest(MAX_SHOWN).index)]
    places = dataset.table.columns.get_indexer(shown)
    before = (dataset.table.iloc[rows, places] - statistics.center[places]) / statistics.spread[places]
    return TagAnalysis(before, cleaned[shown], correlations)
