"""Plots of plans, their forecasts, and step responses."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from ..evaluation.plots import MAX_PANELS, escape_math, label_times, panels, with_unit
from ..forecaster.context import ForecastContext
from .parsing import Span
from .responses import step_responses, step_sizes

_MAX_CONTROLS = 10


def plot_comparison(
    context: ForecastContext,
    plans: Mapping[str, pd.DataFrame],
    forecasts: pd.DataFrame,
    goals: Mapping[str, Span] | None = None,
) -> Figure:
    """The targets, then each tag that some plan moves. The first plan is `hold`; the last one's interval is shaded."""
    schema, held = context.schema, next(iter(plans.values()))
    moved = [tag for tag in held if any(not plan[tag].equals(held[tag]) for plan in plans.values())][: MAX_PANELS // 2]
    targets = list(goals or schema.targets)[: MAX_PANELS - len(moved)]
    tags = targets + moved
    columns = 1 if len(tags) <= 4 else 2
    heading = f"Forecasts from {context.origin}"
    figure, axes = panels([with_unit(tag, schema) for tag in tags], heading, columns, (10 / columns, 2.1))
    past = context.recent
    valid = context.forecaster.model.preprocessor.measurements(past.to_numpy(), schema.planned_columns.stop)
    legend: dict[str, Artist] = {}
    for panel, tag in zip(axes, tags, strict=True):
        times, values = past.index, valid[:, schema.columns.index(tag)]
        (legend["measured"],) = panel.plot(times, values, ".", color="black", markersize=2.5)
        ahead = context.times
        for place, (name, plan) in enumerate(plans.items()):
            own = forecasts[(forecasts["plan"] == name) & (forecasts["tag"] == tag)]
            colour, dashes = ("grey", "--") if plan is held and len(plans) > 1 else (f"C{max(place - 1, 0)}", "-")
            line = plan[tag] if tag in moved else own["forecast"]
            (legend[name],) = panel.plot(ahead, line, dashes, color=colour, marker="." if len(ahead) < 13 else "")
        if tag in targets:
            label = f"{context.forecaster.intervals.level:.0%} interval" + f" of {name}" * (len(plans) > 1)
            legend[label] = panel.fill_between(ahead, own["lower"], own["upper"], color=colour, alpha=0.15, linewidth=0)
        for edge in filter(np.isfinite, (goals or {}).get(tag, ())):
            legend["goal"] = panel.axhline(edge, color="C3", linewidth=1, linestyle=":")
        panel.axvline(context.origin, color="grey", linewidth=0.6)
        label_times(panel, schema)
    figure.legend(legend.values(), map(escape_math, legend), loc="outside lower center", ncols=min(len(legend), 5))
    return figure


def plot_responses(context: ForecastContext) -> Figure:
    """Of many controls, those with the largest effects."""
    schema, sizes, stats = context.schema, step_sizes(context), context.forecaster.controls
    responses = step_responses(context, context.hold_plan, np.arange(len(sizes))) * sizes[:, None, None]
    spread = context.forecaster.model.preprocessor.statistics.spread[: len(schema.targets)]
    shown = np.sort(np.argsort(-np.abs(responses / spread).max(axis=(1, 2)))[:_MAX_CONTROLS])
    titles = [f"Change in {with_unit(tag, schema)}" for tag in schema.targets]
    figure, axes = panels(titles, "Response to a lasting step in each control", 3, (3.4, 2.6))
    steps = pd.RangeIndex(schema.horizon + 1)
    for target, panel in enumerate(axes):
        styles = {each: ":" if stats[schema.controls[each]].unidentifiable_reason else "-" for each in shown}
        lines = [panel.plot(steps, np.r_[0, responses[each, :, target]], styles[each])[0] for each in shown]
        panel.set_xlabel(f"steps of {schema.step} after the change")
    labels = [
        f"{schema.controls[each]} +{sizes[each]:.3g} {schema.rules(schema.controls[each]).unit}" for each in shown
    ]
    figure.legend(lines, map(escape_math, labels), loc="outside lower center", ncols=min(len(labels), 4))
    return figure
