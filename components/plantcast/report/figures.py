"""The plots that only a report has."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from ..data.schema import TableSchema
from ..evaluation.drawing import escape_math, panels, with_unit

_TAGS_SHOWN, _LONGEST_NAME = 8, 28


def plot_importance(importance: pd.DataFrame, schema: TableSchema) -> Figure:
    figure, axes = panels([with_unit(tag, schema) for tag in schema.targets], "", 3, (3.4, 2.4))
    for panel, tag in zip(axes, schema.targets, strict=False):
        shifts = importance[tag].nlargest(_TAGS_SHOWN)[::-1]
        names = [name if len(name) <= _LONGEST_NAME else f"…{name[1 - _LONGEST_NAME :]}" for name in shifts.index]
        colours = ["C1" if name in schema.controls else "C0" for name in shifts.index]
        panel.barh(range(len(shifts)), shifts, color=colours, tick_label=list(map(escape_math, names)))
        panel.set_xlabel("mean shift of the forecast")
        panel.locator_params("x", nbins=3)
        panel.tick_params(labelsize=9)
        panel.grid(False, axis="y")
    return figure


def plot_search(trials: pd.DataFrame, base_error: float | None) -> Figure:
    figure, (panel,) = panels(["Validation error relative to persistence"], "", size=(10, 3))
    for place, (family, rows) in enumerate(trials.groupby("family")):
        fill = ["none" if state == "pruned" else f"C{place}" for state in rows["state"]]
        panel.scatter(rows["parameters"], rows["val_relative_mae"], facecolors=fill, edgecolors=f"C{place}")
        panel.plot([], "o", color=f"C{place}", label=escape_math(family))
    best = trials.loc[trials["val_relative_mae"].idxmin()]
    panel.plot(best["parameters"], best["val_relative_mae"], "ko", markersize=14, fillstyle="none", label="winner")
    if base_error is not None:
        panel.axhline(base_error, color="grey", linestyle="--", label="base forecast alone")
    panel.set_xlabel("parameters")
    panel.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    panel.ticklabel_format(axis="y", useOffset=False)
    panel.margins(0.08, 0.15)
    figure.legend(loc="outside right center")
    return figure
