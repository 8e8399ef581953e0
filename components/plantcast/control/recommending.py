"""A control plan towards goals, with what a reader must know before following it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from ..config import TagRules
from ..config.section import Section, Tags
from ..errors import ConfigError
from ..forecaster.situation import Situation
from ..names import listing, match_names
from .bounds import control_bounds
from .optimiser import Goals, Optimiser
from .short_forms import Span, find_tag, parse_amounts, parse_spans
from .what_if import HOLD, Comparison, extrapolations

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RECOMMENDED = "recommended"
_TOLERANCE = 0.1  # of a target's deviation: a smaller miss is none, and a smaller effect is none either
_LAST_SHARE = 0.25  # of the horizon: a goal is met if it is met there


class Wishes(Section):
    goals: Annotated[Tags, Field(min_length=1, max_length=200, description="`F45=22`, `F45=20..24` or `AC<=0.35`.")]
    weights: Annotated[Tags, Field(max_length=200, description="`AC=3` makes that goal count three times.")] = ()
    limits: Annotated[Tags, Field(max_length=200, description="`T1=63..69`, beside the plant file's limits.")] = ()
    rates: Annotated[Tags, Field(max_length=200, description="`T1=0.5`: the most it may move in one step.")] = ()
    controls: Annotated[Tags, Field(max_length=200, description="Move only these.")] = ()
    move_cost: Annotated[float, Field(ge=0, le=1e6, description="Higher gives fewer and smaller moves.")] = 0.05
    extrapolate: Annotated[bool, Field(description="Let controls leave the range that the model was trained on.")] = (
        False
    )


class Recommendation(NamedTuple):
    plan: pd.DataFrame  # each control by time
    comparison: Comparison  # of `hold` and `recommended`
    goals: dict[str, Span]
    met: dict[str, bool]

    @property
    def notes(self) -> list[str]:
        return self.comparison.notes

    def plot(self) -> "Figure":
        return self.comparison.plot(self.goals)


def recommend(
    situation: Situation, wishes: Wishes, rules: Mapping[str, TagRules], known: pd.DataFrame | None = None
) -> Recommendation:
    """`known` plans the tags that are not controls, which otherwise hold. `rules` are the plant file's."""
    layout = situation.layout
    if not layout.controls:
        raise ConfigError("This model has no controls to set. List some under `controls` in the plant file, and train.")
    spans = parse_spans(wishes.goals, layout.targets, "target")
    goals = _goals(situation, spans, parse_amounts(wishes.weights, tuple(spans), "goal for"))
    bounds, notes = control_bounds(
        situation,
        rules,
        parse_spans(wishes.limits, layout.controls, "control"),
        parse_amounts(wishes.rates, layout.controls, "control"),
        [find_tag(name, layout.controls, "control") for name in wishes.controls],
        wishes.extrapolate,
    )
    held = situation.read_plan(known, partial=True)[0].copy()
    held[:, : len(layout.controls)] = situation.held[:, : len(layout.controls)]
    given = match_names(layout.known, () if known is None else known.columns)
    if left_out := [tag for tag in layout.known if tag not in given]:
        notes.append(f"No plan was given for {listing(left_out)}, so they hold their last values.")

    optimiser = Optimiser(situation, held, bounds) if bounds else None
    plan = optimiser.best_plan(goals, wishes.move_cost) if optimiser else held
    if optimiser:
        notes += _without_effect(optimiser, goals)
    met = _met(situation, goals, plan)
    for place in np.flatnonzero(~met):
        notes.append(_shortfall(situation, optimiser, Goals(*(each[[place]] for each in goals)), plan))
    notes += extrapolations(situation, RECOMMENDED, plan)
    comparison = Comparison.of(situation, {HOLD: held, RECOMMENDED: plan}, notes)
    controls = comparison.plans[RECOMMENDED][list(layout.controls)]
    return Recommendation(controls, comparison, spans, dict(zip(spans, met.tolist(), strict=True)))


def _goals(situation: Situation, spans: Mapping[str, Span], weights: Mapping[str, float]) -> Goals:
    if not all(1e-6 <= weight <= 1e6 for weight in weights.values()):
        raise ConfigError("A goal's weight must be from 1e-6 to 1e6. To drop a goal, leave it out.")
    targets = np.array([situation.layout.targets.index(tag) for tag in spans])
    low, high = np.array(list(spans.values())).T
    return Goals(targets, low, high, [weights.get(tag, 1.0) for tag in spans] / _deviations(situation, targets))


def _deviations(situation: Situation, targets: np.ndarray) -> np.ndarray:
    return situation.forecaster.model.preprocessor.statistics.spread[targets]


def _late(situation: Situation, plan: np.ndarray) -> np.ndarray:
    """The forecast over the last part of the horizon."""
    return situation.predict(plan).values[0, -int(np.ceil(_LAST_SHARE * len(plan))) :]


def _met(situation: Situation, goals: Goals, plan: np.ndarray) -> np.ndarray:
    return goals.misses(_late(situation, plan)).mean(axis=0) <= _TOLERANCE * _deviations(situation, goals.targets)


def _shortfall(situation: Situation, optimiser: Optimiser | None, goal: Goals, plan: np.ndarray) -> str:
    """Trying the goal alone, with free movement, tells what is out of reach from what was traded away."""
    tag, late = situation.layout.targets[goal.targets[0]], _late(situation, plan)
    wanted, miss = Span(goal.low[0], goal.high[0]), goal.misses(late).mean()
    outcome = f"late in the horizon it averages {late[:, goal.targets[0]].mean():.4g}, and misses by {miss:.3g}"
    if optimiser and _met(situation, goal, optimiser.best_plan(goal, 0.0)).all():
        return f"The goal for {tag} ({wanted}) gives way to other goals or to the cost of movement: {outcome}."
    return f"The goal for {tag} ({wanted}) is out of reach within the controls' limits and rates: {outcome}."


def _without_effect(optimiser: Optimiser, goals: Goals) -> list[str]:
    effects = np.abs(optimiser.responses[..., goals.targets]).max(axis=1) * optimiser.scales[:, None]
    weak = (effects < _TOLERANCE * _deviations(optimiser.situation, goals.targets)).all(axis=1)
    tags = [each.tag for each, is_weak in zip(optimiser.bounds, weak, strict=True) if is_weak]
    return [f"The model finds next to no effect of {listing(tags)} on these goals."] if tags else []
