"""Rendering the report, with the plots that only it has."""

import base64
import io
import math
from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple

import numpy as np
import pandas as pd
from jinja2 import Environment, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from ..control.response_summary import summarise_responses
from ..control.what_if import Comparison
from ..data.schema import TableSchema
from ..evaluation.backtest import stored_test_forecasts
from ..evaluation.excursions import excursion_scores
from ..evaluation.importance import OTHERS, feature_importance
from ..evaluation.plots import (
    MATPLOTLIB_LOCK,
    MAX_PANELS,
    escape_math,
    panels,
    plot_error_by_step,
    plot_forecasts,
    with_unit,
)
from ..evaluation.scores import FORECASTS, coverage, errors_by, measurements_in, overall_relative_mae
from ..forecaster.context import ForecastContext
from ..forecaster.distribution import OFF_SPEC_BY_THEN
from ..forecaster.point_model import count_parameters
from ..forecaster.responses import BAND
from ..forecaster.training_summary import TrainingSummary

_MAX_ROWS = 25
_TAGS_SHOWN, _LONGEST_NAME = 8, 28


class GateReport(NamedTuple):
    verdict: str = "It is not registered, so the promotion gate has not evaluated it."
    aliases: Sequence[str] = ()
    champion: int | None = None  # the version that it is compared with
    scored: pd.DataFrame | None = None  # forecasts with a `champion` column, where both can be scored fairly
    champion_tested: pd.DataFrame | None = None  # otherwise, the champion's own test forecasts


class ReportData(NamedTuple):
    name: str
    version: int | None
    context: ForecastContext
    summary: TrainingSummary
    gate: GateReport
    warning_chance: float  # of going off spec


def render(data: ReportData) -> str:
    context, summary, tested = data.context, data.summary, data.summary.test_forecasts
    schema, model = context.schema, context.forecaster.model
    outlook = Comparison.of(
        context, {"forecast": (usual := context.read_plan(None))}, context.checks.notes_on_left_out(usual)
    )
    shifts, scores = feature_importance(model, context.data), errors_by(tested, ["tag"])
    responses = summarise_responses(context.forecaster) if context.forecaster.responses else None
    targets = outlook.summary().set_index("tag").join(scores["mae"].unstack("source"))
    targets["coverage"] = coverage(tested)
    targets["last"] = pd.DataFrame(context.measured, columns=schema.targets).ffill().iloc[-1]
    leading = (shifts / shifts.sum()).mean(axis=1).drop([OTHERS, *schema.targets], errors="ignore").nlargest(3)
    cleaned = pd.DataFrame(summary.cleaning) if summary.cleaning else None
    unplanned = "no_plan" in tested
    excursions = excursion_scores(
        stored_test_forecasts(context.forecaster, summary, unplanned), schema, data.warning_chance
    )
    if len(excursions):
        excursions["now"] = outlook.forecasts.groupby("tag")[OFF_SPEC_BY_THEN].max()
    trials = pd.DataFrame(each.params | each.metrics | each.tags for each in summary.trials if each.metrics)
    if cleaned is not None:
        cleaned = cleaned.assign(read_by_model=model.preprocessor.statistics.spread > 0)  # as refitted
        touched = cleaned[["missing", "invalid", "outliers"]].sum(axis=1)
        cleaned = cleaned.loc[touched[(touched > 0) | ~cleaned["read_by_model"]].sort_values(ascending=False).index]

    # Text stays text in the pictures, so that the browser's fonts show names in any script.
    with MATPLOTLIB_LOCK, rc_context({"svg.fonttype": "none"}):
        figures = {
            "forecast": outlook.plot() if schema.horizon else _recent_estimates(context),
            "errors": plot_error_by_step(_by_step(data), schema)
            if schema.horizon
            else plot_forecasts(tested, measurements_in(tested), schema, ""),
            "champion": _beside_champion(data),
            "importance": plot_importance(shifts, schema) if len(shifts) else None,
            "responses": responses.plot() if responses else None,
            "search": plot_search(
                trials, summary.metrics.get("val_relative_mae_base"), summary.tags.get("winning_trial")
            )
            if len(trials)
            else None,
        }
        pictures = {name: figure and _picture(figure) for name, figure in figures.items()}

    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"number": _number, "percent": _percent, "time": _time}
    return environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8")).render(
        data._asdict(),
        schema=schema,
        tested=tested,
        findings=summary.findings,
        chosen=summary.tags.get("chosen"),
        model=model,
        forecaster=context.forecaster,
        notes=outlook.notes,
        status=outlook.forecasts["status"].iloc[0],
        responses=responses,
        band=BAND,
        feedback=[tag for tag, stats in context.forecaster.controls.items() if stats.feedback],
        parameters=count_parameters(context.forecaster.models)
        if responses
        else sum(each.n_parameters for each in context.forecaster.models),
        targets=targets.to_dict("index"),
        sources={source: label for source, label in FORECASTS.items() if source in targets},
        overall=overall_relative_mae(scores),
        coverage=targets["coverage"].mean(),
        leading=list(leading[leading > 0.01].index),
        cleaned=None if cleaned is None else cleaned.to_dict("records"),
        excursions=excursions.to_dict("index"),
        pictures=pictures,
        max_rows=_MAX_ROWS,
        max_panels=MAX_PANELS,
    )


def _recent_estimates(context: ForecastContext) -> Figure:
    screened, times = context.condition.screened, context.recent.index
    estimates = context.forecaster.predict(screened, np.arange(len(screened.raw))[-len(times) :], ())
    measured = pd.DataFrame(context.measured[-len(times) :], times, list(context.schema.targets))
    return plot_forecasts(estimates, measured, context.schema, "")


def _by_step(data: ReportData) -> pd.DataFrame:
    by_step = errors_by(data.summary.test_forecasts, ["tag", "step"])
    if (theirs := data.gate.champion_tested) is None:
        return by_step
    own_test = errors_by(theirs, ["tag", "step"]).loc[["forecast"]].rename({"forecast": "champion"}, level="source")
    return pd.concat([by_step, own_test])


def _beside_champion(data: ReportData) -> Figure | None:
    if (both := data.gate.scored) is None:
        return None
    by_step = errors_by(both[["tag", "step", "actual", "forecast", "champion", "persistence"]], ["tag", "step"])
    return plot_error_by_step(by_step, data.context.schema)


def _picture(figure: Figure) -> str:
    figure.suptitle("")  # the page has the headings
    figure.savefig(image := io.BytesIO(), format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"


def _number(value: float, digits: int = 4) -> str:
    """To that many significant digits, without an exponent."""
    if not math.isfinite(value):
        return "\N{EN DASH}"
    return f"{value:,.{min(max(digits - 1 - math.floor(math.log10(abs(value) or 1)), 0), 12)}f}"


def _percent(share: float) -> str:
    return f"{share:.0%}" if math.isfinite(share) else "\N{EN DASH}"


def _time(time: pd.Timestamp | str) -> str:
    time = pd.Timestamp(time)
    return f"{time:%Y-%m-%d %H:%M:%S}".removesuffix(":00").removesuffix(" 00:00") + f" {time:%Z}".rstrip()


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


def plot_search(trials: pd.DataFrame, base_error: float | None, winner: int | None) -> Figure:
    figure, (panel,) = panels(["Validation error relative to persistence"], "", size=(10, 3))
    for place, (family, rows) in enumerate(trials.groupby("family")):
        fill = ["none" if state == "pruned" else f"C{place}" for state in rows["state"]]
        panel.scatter(rows["parameters"], rows["val_relative_mae"], facecolors=fill, edgecolors=f"C{place}")
        panel.plot([], "o", color=f"C{place}", label=escape_math(family))
    best = (
        trials[trials["optuna_trial"] == str(winner)] if winner is not None else trials.nsmallest(1, "val_relative_mae")
    )
    panel.plot(best["parameters"], best["val_relative_mae"], "ko", markersize=14, fillstyle="none", label="winner")
    if base_error is not None:
        panel.axhline(base_error, color="grey", linestyle="--", label="base forecast alone")
    panel.set_xlabel("parameters")
    panel.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    panel.ticklabel_format(axis="y", useOffset=False)
    panel.margins(0.08, 0.15)
    figure.legend(loc="outside right center")
    return figure
