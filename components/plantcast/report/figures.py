"""The plots that only a report has."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from ..data.layout import Layout
from ..evaluation.drawing import panels, plain, with_unit

_DRIVERS_SHOWN, _LONGEST_NAME = 8, 28


def plot_drivers(drivers: pd.DataFrame, layout: Layout) -> Figure:
    figure, axes = panels([with_unit(tag, layout) for tag in layout.targets], "", 3, (3.4, 2.4))
    for panel, tag in zip(axes, layout.targets, strict=False):
        shifts = drivers[tag].nlargest(_DRIVERS_SHOWN)[::-1]
        names = [name if len(name) <= _LONGEST_NAME else f"…{name[1 - _LONGEST_NAME :]}" for name in shifts.index]
        colours = ["C1" if name in layout.controls else "C0" for name in shifts.index]
        panel.barh(range(len(shifts)), shifts, color=colours, tick_label=list(map(plain, names)))
        panel.set_xlabel("mean shift of the forecast")
        panel.locator_params("x", nbins=3)
        panel.tick_params(labelsize=9)
        panel.grid(False, axis="y")
    return figure


def plot_search(trials: pd.DataFrame, base_error: float | None) -> Figure:
    figure, (panel,) = panels(["Validation error relative to persistence"], "", size=(10, 3))
    for place, (family, rows) in enumerate(trials.groupby("family")):
        fill = ["none" if pruned else f"C{place}" for pruned in rows["pruned"]]
        panel.scatter(rows["parameters"], rows["val_relative_mae"], facecolors=fill, edgecolors=f"C{place}")
        panel.plot([], "o", color=f"C{place}", label=plain(family))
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
