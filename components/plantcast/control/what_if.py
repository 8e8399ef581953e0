"""Several plans from one origin, beside holding steady."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from ..errors import ConfigError, DataError
from ..forecaster.records import check_limits
from ..forecaster.situation import Situation
from ..names import listing
from .short_forms import Span, parse_changes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

HOLD = "hold"
MOST_PLANS = 20

Plan: TypeAlias = str | pd.DataFrame  # a short form, or planned tags by time


class Comparison(NamedTuple):
    situation: Situation
    plans: dict[str, pd.DataFrame]  # each planned tag by time; `hold` comes first
    forecasts: pd.DataFrame  # `plan`, then the columns of a forecast file
    notes: list[str]

    @classmethod
    def of(cls, situation: Situation, plans: Mapping[str, np.ndarray], notes: list[str]) -> "Comparison":
        forecasts = pd.concat({name: situation.table(plan) for name, plan in plans.items()}, names=["plan"])
        frames = {name: pd.DataFrame(plan, situation.times, situation.layout.planned) for name, plan in plans.items()}
        notes = list(dict.fromkeys(situation.notes + notes))
        return cls(situation, frames, forecasts.reset_index("plan").reset_index(drop=True), notes)

    def summary(self) -> pd.DataFrame:
        """For each target and plan: the mean over the horizon, the last step, and both against holding."""
        groups = self.forecasts.groupby(["tag", "plan"], sort=False)
        table = groups["forecast"].agg(mean="mean", end="last").join(groups[["lower", "upper"]].last())
        change = table[["mean", "end"]].sub(table.xs(HOLD, level="plan")[["mean", "end"]], level="tag")
        return table.join(change.add_suffix("_change")).loc[list(self.situation.layout.targets)].reset_index()

    def plot(self, goals: Mapping[str, Span] | None = None) -> "Figure":
        from .plots import plot_comparison  # Matplotlib is slow to import

        return plot_comparison(self, goals)


def what_if(situation: Situation, plans: Mapping[str, Plan]) -> Comparison:
    """Whatever a plan leaves out holds its last value."""
    layout = situation.layout
    if plans and not layout.planned:
        raise ConfigError("This model has no controls or known tags to plan. List some in the plant file, and train.")
    if len(plans) > MOST_PLANS or HOLD in plans:
        raise ConfigError(f"Give up to {MOST_PLANS} plans, and call none of them '{HOLD}'.")
    values, notes = {HOLD: situation.held}, []
    if not plans:
        notes = situation.read_plan(None)[1]
    else:
        notes.append(
            f"In '{HOLD}', and where a plan leaves them out, {listing(layout.planned)} hold their last values."
        )
    for name, plan in plans.items():
        try:
            values[name] = _changed(situation, plan) if isinstance(plan, str) else situation.read_plan(plan, True)[0]
        except DataError as error:
            raise DataError(f"{name}: {error}") from None
        notes += _doubts(situation, values[name]) + extrapolations(situation, name, values[name])
    return Comparison.of(situation, values, notes)


def _changed(situation: Situation, text: str) -> np.ndarray:
    layout, plan = situation.layout, situation.held.copy()
    for change in parse_changes(text, layout.planned, layout.horizon):
        column = layout.planned.index(change.tag)
        plan[change.step - 1 :, column] = change.factor * situation.held[0, column] + change.offset
    check_limits(pd.DataFrame(plan, situation.times, layout.planned), layout)
    return plan


def _doubts(situation: Situation, plan: np.ndarray) -> list[str]:
    moved = (plan != situation.held).any(axis=0)
    controls = zip(situation.forecaster.model.controls.items(), moved, strict=False)
    return [seen.warning(tag) for (tag, seen), is_moved in controls if is_moved and seen.doubt]


def extrapolations(situation: Situation, name: str, plan: np.ndarray) -> list[str]:
    controls = zip(situation.forecaster.model.controls.items(), plan.T, strict=False)
    return [
        f"In '{name}', {tag} is outside the {seen.low:g} to {seen.high:g} that the model was trained on."
        for (tag, seen), values in controls
        if values.min() < seen.low or values.max() > seen.high
    ]
