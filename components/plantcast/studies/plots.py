"""Plots of a study's results."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..data.schema import TableSchema
from ..evaluation.plots import panels, plot_learning_curves, with_unit
from .comparison import PERIODS, Result
from .tables import by_run, by_target

_BASELINE_LINES = {"persistence": {"color": "grey"}, "ridge": {"color": "black", "linestyle": "--"}}


def plot_comparison(results: list[Result]) -> Figure:
    runs = by_run(results)
    names = list(runs["candidate"].unique())
    heading = "MAE relative to persistence: a bar for the mean, a dot for each seed"
    figure, axes = panels(PERIODS, heading, columns=3, size=(3.8, 0.8 + 0.32 * len(names)))
    colours = ["silver" if name in _BASELINE_LINES else "C0" for name in names]
    for panel, period in zip(axes, PERIODS, strict=True):
        panel.barh(range(len(names)), runs.groupby("candidate", sort=False)[period].mean(), color=colours, alpha=0.7)
        panel.plot(runs[period], runs["candidate"].map(names.index), ".", color="black")
        panel.axvline(1, **_BASELINE_LINES["persistence"])  # type: ignore[arg-type]
        panel.set_yticks(range(len(names)), names if panel is axes[0] else [])
        panel.invert_yaxis()
    return figure


def plot_sweep(results: list[Result], swept: str, schema: TableSchema) -> Figure:
    titles = [with_unit(tag, schema) for tag in schema.targets]
    figure, axes = panels(titles, "Test MAE, with one standard deviation over seeds", columns=3, size=(4, 3.4))
    table = by_target(results)
    table["size"] = table["candidate"].map({each.name: each.size for each in results})
    table["series"] = table["candidate"].map({each.name: each.series for each in results})
    for panel, tag in zip(axes, schema.targets, strict=False):
        rows = table[table["target"] == tag]
        for series, line in rows.groupby("series"):
            spread = line["test_mae_spread"].fillna(0)
            panel.errorbar(line["size"], line["test_mae"], spread, marker="o", capsize=3, label=series)
        for name, style in _BASELINE_LINES.items():
            panel.axhline(rows.set_index("candidate").at[name, "test_mae"], label=name, **style)  # type: ignore[arg-type]
        panel.set(xlabel=swept, xticks=rows["size"].dropna().unique(), ylim=(0, None))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def plot_training(results: list[Result]) -> Figure | None:
    """A panel a network, and two lines a seed."""
    curves = [(each.name, each.parts.trained.curve) for each in results if each.parts.trained]
    if not curves:
        return None
    names = list(dict.fromkeys(name for name, _ in curves))
    figure, axes = panels(names, "Learning curves; a dot marks the epoch that was kept", columns=3, size=(4, 2.8))
    for panel, shown in zip(axes, names, strict=False):
        for curve in (curve for name, curve in curves if name == shown):
            epochs = np.arange(len(curve.train)) + 1
            panel.plot(epochs, curve.train, "C0", label="training RMSE, scaled")
            panel.plot(epochs, curve.validation, "C1", label="validation MAE relative to persistence")
            panel.plot(curve.best_epoch, curve.best, "k.")
        panel.set(xlabel="epoch", ylim=(0, None))
        panel.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    lines, labels = axes[0].get_legend_handles_labels()
    figure.legend(lines[:2], labels[:2], loc="outside lower center", ncols=2)
    return figure


def plot_pretraining(results: list[Result]) -> Figure | None:
    curves = {
        each.name: each.parts.extractor.curve.validation
        for each in results
        if each.parts.extractor and each.parts.trained and each.repeat == 1
    }
    if not curves:
        return None
    epochs = max(map(len, curves.values()))
    # PCA has no epochs, so its one error is drawn as a level.
    curves = {name: values * epochs if len(values) == 1 else values for name, values in curves.items()}
    return plot_learning_curves(curves, "The extractors, first seed", "validation RMSE of the reconstruction")
