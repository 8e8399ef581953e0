"""From a dossier to its page."""

import base64
import io
import math
from importlib.resources import files

import pandas as pd
from jinja2 import Environment, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure

from ..control.plots import plot_comparison, plot_responses
from ..control.what_if import what_if
from ..evaluation.drawing import DRAWING, MOST_PANELS
from ..evaluation.drivers import OTHERS, drivers
from ..evaluation.plots import plot_error_by_step
from ..evaluation.scores import FORECASTS, coverage, errors_by, overall_relative_mae
from .dossier import Dossier
from .figures import plot_drivers, plot_search

_MOST_ROWS = 25


def render(dossier: Dossier) -> str:
    situation, tested = dossier.situation, dossier.tested
    layout, model = situation.layout, situation.forecaster.model
    outlook, shifts, scores = what_if(situation, {}), drivers(model, situation.data), errors_by(tested, ["tag"])
    targets = outlook.summary().set_index("tag").join(scores["mae"].unstack("source"))
    targets["coverage"] = coverage(tested)
    targets["last"] = pd.DataFrame(situation.measured, columns=layout.targets).ffill().iloc[-1]
    leading = (shifts / shifts.sum()).mean(axis=1).drop([OTHERS, *layout.targets], errors="ignore").nlargest(3)
    cleaned = dossier.cleaning
    if cleaned is not None:
        cleaned = cleaned.assign(read_by_model=model.preprocessor.statistics.spread > 0)  # as refitted
        touched = cleaned[["missing", "invalid", "outliers"]].sum(axis=1)
        cleaned = cleaned.loc[touched[(touched > 0) | ~cleaned["read_by_model"]].sort_values(ascending=False).index]

    # Text stays text in the pictures, so that the browser's fonts show names in any script.
    with DRAWING, rc_context({"svg.fonttype": "none"}):
        figures = {
            "forecast": plot_comparison(outlook),
            "errors": plot_error_by_step(_by_step(dossier), layout),
            "champion": _beside_champion(dossier),
            "drivers": plot_drivers(shifts, layout) if len(shifts) else None,
            "responses": plot_responses(situation) if layout.controls else None,
            "search": plot_search(dossier.trials, dossier.base_error) if len(dossier.trials) else None,
        }
        pictures = {name: figure and _picture(figure) for name, figure in figures.items()}

    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"number": _number, "percent": _percent, "time": _time}
    return environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8")).render(
        dossier._asdict(),
        layout=layout,
        model=model,
        forecaster=situation.forecaster,
        notes=outlook.notes,
        targets=targets.to_dict("index"),
        sources={source: label for source, label in FORECASTS.items() if source in targets},
        overall=overall_relative_mae(scores),
        coverage=targets["coverage"].mean(),
        leading=list(leading[leading > 0.01].index),
        cleaned=None if cleaned is None else cleaned.to_dict("records"),
        pictures=pictures,
        most_rows=_MOST_ROWS,
        most_panels=MOST_PANELS,
    )


def _by_step(dossier: Dossier) -> pd.DataFrame:
    by_step = errors_by(dossier.tested, ["tag", "step"])
    if (theirs := dossier.gate.champion_tested) is None:
        return by_step
    own_test = errors_by(theirs, ["tag", "step"]).loc[["forecast"]].rename({"forecast": "champion"}, level="source")
    return pd.concat([by_step, own_test])


def _beside_champion(dossier: Dossier) -> Figure | None:
    if (both := dossier.gate.judged) is None:
        return None
    by_step = errors_by(both[["tag", "step", "actual", "forecast", "champion", "persistence"]], ["tag", "step"])
    return plot_error_by_step(by_step, dossier.situation.layout)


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
