"""Several plans from one origin, beside holding the controls."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from ..data.schema import TableSchema
from ..errors import ConfigError, DataError, ModelError
from ..forecaster.context import ForecastContext
from ..forecaster.records import check_limits
from ..utils.names import listing, match_names
from .parsing import Span, parse_changes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

HOLD = "hold"
MAX_PLANS = 20

Plan: TypeAlias = str | pd.DataFrame  # a short form, or planned tags by time


class Comparison(NamedTuple):
    context: ForecastContext
    plans: dict[str, pd.DataFrame]  # each planned tag by time; `hold` comes first
    forecasts: pd.DataFrame  # `plan`, then the columns of a forecast file
    notes: list[str]

    @classmethod
    def of(cls, context: ForecastContext, plans: Mapping[str, np.ndarray], notes: list[str]) -> "Comparison":
        forecasts = pd.concat({name: context.table(plan) for name, plan in plans.items()}, names=["plan"])
        frames = {name: pd.DataFrame(plan, context.times, context.schema.planned) for name, plan in plans.items()}
        usual = context.checks.notes_on_unidentifiable(next(iter(plans.values())))
        notes = list(dict.fromkeys(context.notes + notes + usual + context.notes_on_age))
        return cls(context, frames, forecasts.reset_index("plan").reset_index(drop=True), notes)

    def summary(self) -> pd.DataFrame:
        """For each target and plan: the mean over the horizon, the last step, and both against the first plan."""
        groups = self.forecasts.groupby(["tag", "plan"], sort=False)
        table = groups["forecast"].agg(mean="mean", end="last").join(groups[["lower", "upper"]].last())
        change = table[["mean", "end"]].sub(
            table.xs(next(iter(self.plans)), level="plan")[["mean", "end"]], level="tag"
        )
        return table.join(change.add_suffix("_change")).loc[list(self.context.schema.targets)].reset_index()

    def plot(self, goals: Mapping[str, Span] | None = None) -> "Figure":
        from .plots import plot_comparison  # Matplotlib is slow to import

        return plot_comparison(self.context, self.plans, self.forecasts, goals)


def what_if(context: ForecastContext, plans: Mapping[str, Plan], extrapolate: bool = False) -> Comparison:
    """Whatever a plan leaves out holds its last value."""
    schema = context.schema
    check_plannable(schema)
    if plans and not schema.planned:
        raise ConfigError("This model has no controls or known tags to plan. List some under `controls`, and train.")
    context.forecaster.require_responses()
    if len(plans) > MAX_PLANS or HOLD in plans:
        raise ConfigError(f"Give up to {MAX_PLANS} plans, and call none of them '{HOLD}'.")
    tags = [tag for tag in schema.planned if tag not in context.checks.run_as_usual]
    held = f"In '{HOLD}', and where a plan leaves them out, these hold their last values: {listing(tags)}."
    values, notes = {HOLD: context.hold_plan}, [held] * bool(tags)
    for name, plan in plans.items():
        try:
            read = _changed(context, plan) if isinstance(plan, str) else context.read_plan(plan, partial=True)
        except DataError as error:
            raise DataError(f"{name}: {error}") from None
        values[name] = context.filled(read)
        _check_moves(context, name, values[name])
        notes += context.checks.check_range(values[name], f"'{name}'", extrapolate)
    return Comparison.of(context, values, notes)


def check_plannable(schema: TableSchema) -> None:
    if not schema.horizon:
        raise ConfigError("A soft sensor estimates the present, so it has no plans. Use an area with a `horizon`.")


def _changed(context: ForecastContext, text: str) -> np.ndarray:
    schema, plan = context.schema, context.hold_plan.copy()
    for change in parse_changes(_with_indicators(text, schema), schema.planned, schema.horizon):
        column = schema.planned.index(change.tag)
        plan[change.step - 1 :, column] = change.factor * context.hold_plan[0, column] + change.offset
    check_limits(pd.DataFrame(plan, context.times, schema.planned), schema)
    return plan


def _with_indicators(text: str, schema: TableSchema) -> str:
    """`grade=B@3` becomes a change of each of that tag's indicators."""
    parts = text.split(",")
    for place, (change, at, step) in enumerate(part.partition("@") for part in parts):
        for chosen in match_names([re.sub(r"\s*=\s*", "=", change.strip())], schema.indicators).values():
            siblings = (name for name, tag in schema.indicators.items() if tag == schema.indicators[chosen])
            parts[place] = ",".join(f"{name}={int(name == chosen)}{at}{step}" for name in siblings)
    return ",".join(parts)


def _check_moves(context: ForecastContext, name: str, plan: np.ndarray) -> None:
    # A plan file may hold a value that was rounded when it was written.
    moved = ~np.isclose(plan, context.hold_plan, rtol=1e-6, atol=0).all(axis=0)
    for tag, is_moved in zip(context.schema.controls, moved, strict=False):
        if is_moved and (refusal := context.checks.refusal(tag)):
            raise ModelError(f"The plan '{name}' moves {tag}. {refusal}")
