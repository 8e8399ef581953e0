"""Plots of plans, their forecasts, and step responses."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from ..evaluation.drawing import MOST_PANELS, label_times, panels, plain, with_unit
from ..forecaster.situation import Situation
from .responses import step_responses, step_sizes
from .short_forms import Span
from .what_if import HOLD, Comparison

_HISTORY_HORIZONS, _SHORTEST_HISTORY = 3, 30
_MOST_CONTROLS = 10


def plot_comparison(comparison: Comparison, goals: Mapping[str, Span] | None = None) -> Figure:
    """The targets, then each tag that some plan moves. Only the last plan's interval is shaded."""
    situation, plans = comparison.situation, comparison.plans
    layout, held = situation.layout, plans[HOLD]
    moved = [tag for tag in held if any(not plan[tag].equals(held[tag]) for plan in plans.values())][: MOST_PANELS // 2]
    targets = list(goals or layout.targets)[: MOST_PANELS - len(moved)]
    tags = targets + moved
    columns = 1 if len(tags) <= 4 else 2
    heading = f"Forecasts from {situation.origin}"
    figure, axes = panels([with_unit(tag, layout) for tag in tags], heading, columns, (10 / columns, 2.1))
    rows = slice(-max(_HISTORY_HORIZONS * layout.horizon, _SHORTEST_HISTORY), None)
    past = situation.known.iloc[rows]
    valid = situation.forecaster.model.preprocessor.measurements(past.to_numpy(), layout.planned_columns.stop)
    legend: dict[str, Artist] = {}
    for panel, tag in zip(axes, tags, strict=True):
        times, values = past.index, valid[:, layout.columns.index(tag)]
        (legend["measured"],) = panel.plot(times, values, ".", color="black", markersize=2.5)
        ahead = situation.times
        for place, (name, plan) in enumerate(plans.items()):
            own = comparison.forecasts[(comparison.forecasts["plan"] == name) & (comparison.forecasts["tag"] == tag)]
            colour, dashes = ("grey", "--") if name == HOLD and len(plans) > 1 else (f"C{max(place - 1, 0)}", "-")
            line = plan[tag] if tag in moved else own["forecast"]
            (legend[name],) = panel.plot(ahead, line, dashes, color=colour, marker="." if len(ahead) < 13 else "")
        if tag in targets:
            label = f"{situation.forecaster.intervals.level:.0%} interval" + f" of {name}" * (len(plans) > 1)
            legend[label] = panel.fill_between(ahead, own["lower"], own["upper"], color=colour, alpha=0.15, linewidth=0)
        for edge in filter(np.isfinite, (goals or {}).get(tag, ())):
            legend["goal"] = panel.axhline(edge, color="C3", linewidth=1, linestyle=":")
        panel.axvline(situation.origin, color="grey", linewidth=0.6)
        label_times(panel, layout)
    figure.legend(legend.values(), map(plain, legend), loc="outside lower center", ncols=min(len(legend), 5))
    return figure


def plot_responses(situation: Situation) -> Figure:
    """Of many controls, those with the largest effects."""
    layout, sizes, experience = situation.layout, step_sizes(situation), situation.forecaster.model.controls
    responses = step_responses(situation, situation.held, np.arange(len(sizes))) * sizes[:, None, None]
    spread = situation.forecaster.model.preprocessor.statistics.spread[: len(layout.targets)]
    shown = np.sort(np.argsort(-np.abs(responses / spread).max(axis=(1, 2)))[:_MOST_CONTROLS])
    titles = [f"Change in {with_unit(tag, layout)}" for tag in layout.targets]
    figure, axes = panels(titles, "Response to a lasting step in each control", 3, (3.4, 2.6))
    steps = pd.RangeIndex(layout.horizon + 1)
    for target, panel in enumerate(axes):
        lines = [
            panel.plot(
                steps, np.r_[0, responses[each, :, target]], ":" if experience[layout.controls[each]].doubt else "-"
            )[0]
            for each in shown
        ]
        panel.set_xlabel(f"steps of {layout.step} after the change")
    labels = [
        f"{layout.controls[each]} +{sizes[each]:.3g} {layout.rules(layout.controls[each]).unit}" for each in shown
    ]
    figure.legend(lines, map(plain, labels), loc="outside lower center", ncols=min(len(labels), 4))
    return figure
