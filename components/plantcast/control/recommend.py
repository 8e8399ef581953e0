"""A control plan towards goals, with what a reader must know before following it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.special import ndtr

from ..config import TagRules
from ..config.section import Section, Share, Tags
from ..errors import ConfigError
from ..forecaster.context import ForecastContext
from ..forecaster.distribution import OFF_SPEC_BY_THEN
from ..utils.names import listing
from .bounds import control_bounds
from .off_spec import check_specs, plan_within_spec
from .optimiser import Goals, Optimiser
from .parsing import Span, find_tag, parse_amounts, parse_spans
from .what_if import HOLD, Comparison, check_plannable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RECOMMENDED = "recommended"
_TOLERANCE = 0.1  # of a target's deviation: a smaller miss is none, and a smaller effect is none either
_LAST_SHARE = 0.25  # of the horizon: a goal is met if it is met there


class RecommendOptions(Section):
    goals: Annotated[Tags, Field(min_length=1, max_length=200, description="`F45=22`, `F45=20..24` or `AC<=0.35`.")]
    weights: Annotated[Tags, Field(max_length=200, description="`AC=3` makes that goal count three times.")] = ()
    limits: Annotated[Tags, Field(max_length=200, description="`T1=63..69`, beside the plant file's limits.")] = ()
    rates: Annotated[Tags, Field(max_length=200, description="`T1=0.5`: the most it may move in one step.")] = ()
    controls: Annotated[Tags, Field(max_length=200, description="Move only these.")] = ()
    move_cost: Annotated[float, Field(ge=0, le=1e6, description="Higher gives fewer and smaller moves.")] = 0.05
    max_off_spec: Annotated[
        Share | None, Field(description="The most chance of going off spec within the horizon.")
    ] = None
    extrapolate: Annotated[bool, Field(description="Let controls leave their trained range.")] = False


class Recommendation(NamedTuple):
    plan: pd.DataFrame  # each control by time
    comparison: Comparison  # of `hold` and `recommended`
    goals: dict[str, Span]
    met: dict[str, bool]
    chance: dict[str, float]  # that the plant meets each goal, by the forecast's interval

    @property
    def notes(self) -> list[str]:
        return self.comparison.notes

    @property
    def off_spec(self) -> dict[str, float]:
        """For each target with a spec, the chance that the plan takes it off spec within the horizon."""
        own = self.comparison.forecasts[self.comparison.forecasts["plan"] == RECOMMENDED]
        return (
            own.groupby("tag", sort=False)[OFF_SPEC_BY_THEN].max().dropna().to_dict() if OFF_SPEC_BY_THEN in own else {}
        )

    def plot(self) -> "Figure":
        return self.comparison.plot(self.goals)


def recommend(
    context: ForecastContext,
    options: RecommendOptions,
    rules: Mapping[str, TagRules],
    known: pd.DataFrame | None = None,
) -> Recommendation:
    """`known` plans the tags that are not controls, which otherwise run as usual. `rules` are the plant file's."""
    schema = context.schema
    check_plannable(schema)
    if not schema.controls:
        raise ConfigError("This model has no controls to set. List some under `controls`, and train.")
    context.forecaster.require_responses()
    context.check_trusted()
    if bound := options.max_off_spec:
        check_specs(context)
    spans = parse_spans(options.goals, schema.targets, "target")
    goals = _goals(context, spans, parse_amounts(options.weights, tuple(spans), "goal for"))
    bounds, notes = control_bounds(
        context,
        rules,
        parse_spans(options.limits, schema.controls, "control"),
        parse_amounts(options.rates, schema.controls, "control"),
        [find_tag(name, schema.controls, "control") for name in options.controls],
        options.extrapolate,
    )
    held, count = context.read_plan(known, partial=True), len(schema.controls)
    held[:, :count] = context.hold_plan[:, :count]
    is_partial = not np.isnan(held[:, count:]).all()  # no variant is fitted for just some of the known tags
    context.checks.check_range(held, "the plan of the known tags", options.extrapolate)
    notes += context.checks.notes_on_left_out(held, hold=is_partial)
    held = context.filled(held) if is_partial else held

    optimiser = Optimiser(context, held, bounds) if bounds else None
    plan = optimiser.best_plan(goals, options.move_cost) if optimiser else held
    if optimiser:
        plan = plan_within_spec(optimiser, goals, options.move_cost, plan, bound) if bound else plan
        notes += _without_effect(optimiser, goals)
    met = _met(context, goals, plan)
    for place in np.flatnonzero(~met):
        notes.append(
            _shortfall(context, optimiser, Goals(*(each[[place]] for each in goals)), list(spans.values())[place], plan)
        )
    notes += context.checks.check_range(plan, f"'{RECOMMENDED}'", extrapolate=True)
    comparison = Comparison.of(context, {HOLD: held, RECOMMENDED: plan}, notes)
    controls = comparison.plans[RECOMMENDED][list(schema.controls)]
    outcomes = (dict(zip(spans, each.tolist(), strict=True)) for each in (met, _chances(context, goals, plan)))
    result = Recommendation(controls, comparison, spans, *outcomes)
    for tag, chance in result.off_spec.items():
        if bound and chance > bound:
            result.notes.append(
                f"{tag}'s chance of going off spec is {chance:.0%}; no plan was found that keeps it under {bound:.0%}."
            )
    return result


def _goals(context: ForecastContext, spans: Mapping[str, Span], weights: Mapping[str, float]) -> Goals:
    if not all(1e-6 <= weight <= 1e6 for weight in weights.values()):
        raise ConfigError("A goal's weight must be from 1e-6 to 1e6. To drop a goal, leave it out.")
    targets = np.array([context.schema.targets.index(tag) for tag in spans])
    edges = np.array(list(spans.values())).T
    with np.errstate(divide="ignore"):
        low, high = np.where(context.schema.logged[targets], np.log(edges.clip(0)), edges)
    for tag in np.compress(np.isneginf(high), list(spans)):
        raise ConfigError(f"{tag} is modelled by its logarithm, so a goal for it must allow values above zero.")
    return Goals(targets, low, high, [weights.get(tag, 1.0) for tag in spans] / _deviations(context, targets))


def _deviations(context: ForecastContext, targets: np.ndarray) -> np.ndarray:
    return context.forecaster.model.preprocessor.statistics.spread[targets]


def _late(context: ForecastContext, plan: np.ndarray) -> np.ndarray:
    """The forecast over the last part of the horizon."""
    return context.predict(plan).values[0, _late_steps(plan)]


def _late_steps(plan: np.ndarray) -> slice:
    return slice(-int(np.ceil(_LAST_SHARE * len(plan))), None)


def _chances(context: ForecastContext, goals: Goals, plan: np.ndarray) -> np.ndarray:
    """That a measurement late in the horizon lies in each goal, which is at least as wide as the tolerance."""
    points, intervals = context.predict(plan), context.variant(plan).intervals
    margins = (_TOLERANCE * _deviations(context, goals.targets) - (goals.high - goals.low) / 2).clip(0)
    edges = np.zeros((2, len(context.schema.targets)))
    edges[:, goals.targets] = goals.high + margins, goals.low - margins
    below = (ndtr(intervals.distribution.scores(edge, points.values, *intervals.around(points))) for edge in edges)
    return np.subtract(*below)[0, _late_steps(plan)].mean(axis=0)[goals.targets]


def _met(context: ForecastContext, goals: Goals, plan: np.ndarray) -> np.ndarray:
    return goals.misses(_late(context, plan)).mean(axis=0) <= _TOLERANCE * _deviations(context, goals.targets)


def _shortfall(
    context: ForecastContext, optimiser: Optimiser | None, goal: Goals, wanted: Span, plan: np.ndarray
) -> str:
    """Trying the goal alone, with free movement, tells what is out of reach from what was traded away."""
    tag, late = (
        context.schema.targets[goal.targets[0]],
        context.schema.in_plant_units(_late(context, plan))[:, goal.targets[0]],
    )
    miss = np.abs(late - late.clip(*wanted)).mean()
    outcome = f"late in the horizon it averages {late.mean():.4g}, and misses by {miss:.3g}"
    if optimiser and _met(context, goal, optimiser.best_plan(goal, 0.0)).all():
        return f"The goal for {tag} ({wanted}) gives way to other goals, a spec or the cost of movement: {outcome}."
    return f"The goal for {tag} ({wanted}) is out of reach within the controls' limits and rates: {outcome}."


def _without_effect(optimiser: Optimiser, goals: Goals) -> list[str]:
    effects = np.abs(optimiser.responses[..., goals.targets]).max(axis=1) * optimiser.scales[:, None]
    weak = (effects < _TOLERANCE * _deviations(optimiser.context, goals.targets)).all(axis=1)
    tags = [each.tag for each, is_weak in zip(optimiser.bounds, weak, strict=True) if is_weak]
    return [f"The model finds next to no effect of {listing(tags)} on these goals."] if tags else []
