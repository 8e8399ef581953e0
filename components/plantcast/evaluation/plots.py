"""Plots of forecasts and of training, and what all plots share."""

import threading
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..data.schema import TableSchema
from .scores import FORECASTS

MATPLOTLIB_LOCK = threading.Lock()  # Matplotlib keeps global state, and areas or requests may run in threads
MAX_PANELS = 12
_SHOWN_FORECASTS = 8
_COLOURS = {
    "forecast": "C0",
    "champion": "C3",
    "no_plan": "C4",
    "controls_held": "C9",
    "base": "C2",
    "ridge": "C1",
    "persistence": "grey",
}


def escape_math(text: str) -> str:
    """Matplotlib would read a name between dollar signs as mathematics."""
    return text.replace("$", r"\$")


def panels(
    titles: Sequence[str], heading: str, columns: int = 1, size: tuple[float, float] = (10, 2.4)
) -> tuple[Figure, list[Axes]]:
    """A figure with one titled panel for each of the first titles."""
    titles = titles[:MAX_PANELS]
    columns = min(columns, len(titles))
    rows = -(-len(titles) // columns)
    figure = Figure(figsize=(max(size[0] * columns, 7), size[1] * rows + 0.6), layout="constrained")
    figure.suptitle(escape_math(heading))
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(len(titles))]
    for panel, title in zip(axes, titles, strict=True):
        panel.set_title(escape_math(title), loc="left", fontsize=10)
        panel.grid(alpha=0.3)
    return figure, axes


def with_unit(tag: str, schema: TableSchema) -> str:
    return f"{tag} ({unit})" if (unit := schema.rules(tag).unit) else tag


def label_times(panel: Axes, schema: TableSchema) -> None:
    locator = dates.AutoDateLocator(schema.grid.point.tz, maxticks=9)
    panel.xaxis.set_major_locator(locator)
    panel.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, schema.grid.point.tz))


def draw_spec(panel: Axes, tag: str, schema: TableSchema) -> list[Artist]:
    edges = [edge for edge in schema.rules(tag).spec if edge is not None]
    return [panel.axhline(edge, color="C3", linewidth=1, linestyle="--", label="spec") for edge in edges]


def plot_forecasts(forecasts: pd.DataFrame, measured: pd.DataFrame, schema: TableSchema, heading: str) -> Figure:
    """The last few forecasts that do not overlap, over the targets as `measured` by time; or all of a soft sensor's."""
    origins = list(_without_overlap(forecasts))[:_SHOWN_FORECASTS] if schema.horizon else [None]
    measured = measured[measured.index >= origins[-1]] if len(origins) > 1 else measured
    figure, axes = panels([with_unit(tag, schema) for tag in schema.targets], heading)
    name = "forecast" if schema.horizon else "estimate"
    for panel, tag in zip(axes, schema.targets, strict=False):
        rows = forecasts[forecasts["tag"] == tag]
        panel.plot(measured.index, measured[tag], ".", color="black", markersize=3, label="measured")
        for origin in origins:
            one, first = rows[rows["origin"] == origin] if schema.horizon else rows, origin == origins[0]
            times, dot = one["time"], {"marker": "o", "markevery": [0 if schema.horizon else -1], "markersize": 4}
            panel.plot(times, one["forecast"], "C0", label=name * first, **dot)  # type: ignore[arg-type]
            panel.fill_between(times, one["lower"], one["upper"], color="C0", alpha=0.2, lw=0, label="interval" * first)
            if len(one) == 1:
                panel.vlines(times, one["lower"], one["upper"], color="C0", alpha=0.3, linewidth=6)
        draw_spec(panel, tag, schema)
        label_times(panel, schema)
    legend = {label: handle for panel in axes for handle, label in zip(*panel.get_legend_handles_labels(), strict=True)}
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=4)
    return figure


def plot_error_by_step(by_step: pd.DataFrame, schema: TableSchema) -> Figure:
    titles = [with_unit(tag, schema) for tag in schema.targets]
    figure, axes = panels(titles, "Mean absolute error in the test period", columns=3, size=(3.4, 2.8))
    table = by_step.reset_index().sort_values("step", kind="stable")
    for panel, tag in zip(axes, schema.targets, strict=False):
        for source, rows in table[table["tag"] == tag].groupby("source"):
            marker, zorder = "." if len(rows) < 13 else "", 3 if source == "forecast" else 2
            colour, label = _COLOURS[source], FORECASTS[source]
            panel.plot(rows["step"], rows["mae"], color=colour, label=label, marker=marker, zorder=zorder)
        panel.set(xlabel=f"steps of {schema.step} ahead", ylim=(0, None))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def plot_learning_curves(curves: Mapping[str, Sequence[float]], heading: str, score: str) -> Figure:
    figure, (panel,) = panels([score], heading, size=(9, 4.5))
    for index, (label, values) in enumerate(curves.items()):
        style = ("-", "--", ":")[index // 10 % 3]
        panel.plot(np.arange(len(values)) + 1, values, style, marker=".", markersize=3, label=escape_math(label))
    panel.set_xlabel("epoch")
    figure.legend(loc="outside right center", fontsize=8)
    return figure


def _without_overlap(scored: pd.DataFrame) -> Iterator[pd.Timestamp]:
    """Origins from the last one backwards, each ending before the next begins."""
    next_origin = None
    for origin, end in scored.groupby("origin")["time"].max()[::-1].items():
        if next_origin is None or end <= next_origin:
            yield (next_origin := origin)
