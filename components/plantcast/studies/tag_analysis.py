"""The tags of the training period: what cleaning does to them, and how they move with the targets."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..data.schema import TableSchema
from ..data.splits import stratified_sample
from ..evaluation.plots import escape_math, panels
from ..training.dataset import Dataset

MAX_SHOWN = 24
_MAX_ROWS = 10_000
_MAX_BARS = 10
_LONGEST_LABEL = 36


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


def plot_boxes(analysis: TagAnalysis) -> Figure:
    tags, stages = analysis.after.columns, {"before cleaning": analysis.before, "after cleaning": analysis.after}
    figure, axes = panels(list(stages), "The training period", columns=2, size=(6, 1.2 + 0.28 * len(tags)))
    axes[1].sharex(axes[0])
    for panel, values in zip(axes, stages.values(), strict=True):
        measured = [column[np.isfinite(column)] for column in values.to_numpy().T]
        panel.boxplot(measured, orientation="horizontal", flierprops={"markersize": 3, "alpha": 0.5})
        panel.set_yticks(range(1, len(tags) + 1), map(_label, tags) if panel is axes[0] else [])
        # A sensor's error code can be a thousand deviations out.
        panel.set_xscale("symlog", linthresh=5, linscale=2)
        panel.xaxis.set_major_formatter("{x:g}")
        panel.set_xlabel("standard deviations from the mean (logarithmic past 5)")
        panel.invert_yaxis()
    return figure


def plot_correlations(analysis: TagAnalysis) -> Figure:
    tags = analysis.after.columns
    matrix, side = analysis.correlations.loc[tags, tags].to_numpy(), 3 + 0.36 * len(tags)
    figure, (panel,) = panels([""], "Correlations after cleaning, in the training period", size=(side + 1, side))
    figure.colorbar(panel.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1), shrink=0.7)
    panel.set_xticks(range(len(tags)), map(_label, tags), rotation=90)
    panel.set_yticks(range(len(tags)), map(_label, tags))
    panel.grid(False)
    for (row, column), value in np.ndenumerate(matrix):
        colour = "white" if abs(value) > 0.6 else "black"
        panel.text(column, row, f"{value:.2f}", ha="center", va="center", fontsize=7, color=colour)
    return figure


def plot_importance(importances: pd.DataFrame, heading: str, schema: TableSchema) -> Figure:
    """`importances` is one candidate's rows of `tables.importances`."""
    figure, axes = panels(schema.targets, heading, columns=3, size=(4.6, 3.2))
    for panel, target in zip(axes, schema.targets, strict=False):
        rows = importances[importances["target"] == target].head(_MAX_BARS)
        panel.barh(range(len(rows)), rows["importance"], xerr=rows["spread"].fillna(0))
        panel.set_yticks(range(len(rows)), map(_label, rows["input"]))
        panel.invert_yaxis()
    return figure


def _label(name: str) -> str:
    """Long tag names tend to differ at the end, so the middle goes."""
    half = _LONGEST_LABEL // 2
    return escape_math(name if len(name) <= _LONGEST_LABEL else f"{name[:half]}…{name[-half:]}")
