"""Plots of plans, their forecasts, and step responses."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from ..data.schema import TableSchema
from ..evaluation.plots import MAX_PANELS, draw_spec, escape_math, label_times, panels, with_unit
from ..forecaster.context import ForecastContext
from .parsing import Span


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
    valid[:, : len(schema.targets)] = context.measured[-len(past) :]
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
            label = f"{context.forecaster.level:.0%} interval" + f" of {name}" * (len(plans) > 1)
            legend[label] = panel.fill_between(ahead, own["lower"], own["upper"], color=colour, alpha=0.15, linewidth=0)
        for edge in filter(np.isfinite, (goals or {}).get(tag, ())):
            legend["goal"] = panel.axhline(edge, color="C3", linewidth=1, linestyle=":")
        for line in draw_spec(panel, tag, schema):
            legend["spec"] = line
        panel.axvline(context.origin, color="grey", linewidth=0.6)
        label_times(panel, schema)
    figure.legend(legend.values(), map(escape_math, legend), loc="outside lower center", ncols=min(len(legend), 5))
    return figure


def plot_responses(curves: pd.DataFrame, schema: TableSchema) -> Figure:
    """Of many pairs, those whose responses stand out most from their bands."""
    pairs = dict(list(curves.groupby(["control", "target"], sort=False)))
    clarity = [
        np.nan_to_num(rows["response"].abs().sum() / ((rows["upper"] - rows["lower"]).sum() or 1))
        for rows in pairs.values()
    ]
    shown = [list(pairs)[index] for index in np.sort(np.argsort(np.negative(clarity), kind="stable")[:MAX_PANELS])]
    titles = [
        f"{with_unit(control, schema)} \N{RIGHTWARDS ARROW} {with_unit(target, schema)}" for control, target in shown
    ]
    figure, axes = panels(titles, "Response to a lasting step of one unit", 3, (3.6, 2.5))
    for panel, rows in zip(axes, map(pairs.__getitem__, shown), strict=True):
        if rows["response"].isna().all():
            panel.text(0.5, 0.5, "The records cannot show it", ha="center", transform=panel.transAxes, color="grey")
            panel.set(xticks=[], yticks=[])
            continue
        panel.axhline(0, color="grey", linewidth=0.6)
        panel.axvline(schema.horizon - 1, color="grey", linewidth=0.6, linestyle=":")
        panel.plot(rows["step"] - 1, rows["response"])
        panel.fill_between(rows["step"] - 1, rows["lower"], rows["upper"], alpha=0.2, linewidth=0)
        panel.set_xlabel(f"steps of {schema.step} after the move")
    return figure
