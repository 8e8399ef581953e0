"""Plots of the feature analysis."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..data.layout import Layout
from ..evaluation.drawing import panels, plain
from .survey import Survey

_MOST_BARS = 10
_LONGEST_LABEL = 36


def plot_boxes(survey: Survey) -> Figure:
    tags, stages = survey.after.columns, {"before cleaning": survey.before, "after cleaning": survey.after}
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


def plot_correlations(survey: Survey) -> Figure:
    tags = survey.after.columns
    matrix, side = survey.correlations.loc[tags, tags].to_numpy(), 3 + 0.36 * len(tags)
    figure, (panel,) = panels([""], "Correlations after cleaning, in the training period", size=(side + 1, side))
    figure.colorbar(panel.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1), shrink=0.7)
    panel.set_xticks(range(len(tags)), map(_label, tags), rotation=90)
    panel.set_yticks(range(len(tags)), map(_label, tags))
    panel.grid(False)
    for (row, column), value in np.ndenumerate(matrix):
        colour = "white" if abs(value) > 0.6 else "black"
        panel.text(column, row, f"{value:.2f}", ha="center", va="center", fontsize=7, color=colour)
    return figure


def plot_importance(importances: pd.DataFrame, heading: str, layout: Layout) -> Figure:
    """`importances` is one candidate's rows of `tables.importances`."""
    figure, axes = panels(layout.targets, heading, columns=3, size=(4.6, 3.2))
    for panel, target in zip(axes, layout.targets, strict=False):
        rows = importances[importances["target"] == target].head(_MOST_BARS)
        panel.barh(range(len(rows)), rows["importance"], xerr=rows["spread"].fillna(0))
        panel.set_yticks(range(len(rows)), map(_label, rows["input"]))
        panel.invert_yaxis()
    return figure


def _label(name: str) -> str:
    """Long tag names tend to differ at the end, so the middle goes."""
    half = _LONGEST_LABEL // 2
    return plain(name if len(name) <= _LONGEST_LABEL else f"{name[:half]}…{name[-half:]}")
