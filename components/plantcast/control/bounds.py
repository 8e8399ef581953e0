"""How far and how fast a recommended plan may move each control."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..config import TagRules
from ..errors import ConfigError, ModelError
from ..forecaster.context import ForecastContext
from ..utils.names import match_names
from .parsing import Span

_ANYWHERE = Span(-math.inf, math.inf)


class Bounds(NamedTuple):
    """In plant units. `present` may lie outside the span, which the plan then enters as fast as it may."""

    tag: str
    column: int  # among the planned tags
    present: float
    span: Span
    rate: float
    scale: float  # the move that costs one unit


def control_bounds(
    context: ForecastContext,
    rules: Mapping[str, TagRules],
    limits: Mapping[str, Span],
    rates: Mapping[str, float],
    chosen: Sequence[str],
    extrapolate: bool,
) -> tuple[list[Bounds], list[str]]:
    """The controls that may move, and notes. `rules` are the plant file's, which may be newer than the model's."""
    schema, movable, notes, refusals = context.schema, [], [], []
    spelling = match_names(schema.controls, rules)
    for column, (tag, stats) in enumerate(context.forecaster.controls.items()):
        rule, present = rules[spelling[tag]] if tag in spelling else TagRules(), float(context.hold_plan[0, column])
        allowed = _overlap(_span(schema.rules(tag)), _span(rule), limits.get(tag, _ANYWHERE))
        if allowed.low > allowed.high:
            raise ConfigError(f"The limit on {tag} lies outside its limits in the plant file or the model.")
        nearest = min(max(present, allowed.low), allowed.high)
        rate = rates.get(tag, rule.rate or (math.inf if extrapolate or not stats.rate else stats.rate))
        width = stats.high - stats.low
        # Even when extrapolating there is an end, or a goal out of reach would ask for any value at all.
        trained = Span(stats.low - width * extrapolate, stats.high + width * extrapolate)
        span = _overlap(allowed, Span(min(trained.low, nearest), max(trained.high, nearest)))
        if refusal := context.checks.refusal(tag):
            if tag in chosen or nearest != present:
                raise ModelError(f"{tag} cannot be moved. {refusal}")
            refusals.append(refusal)
        if refusal or (chosen and tag not in chosen):
            span = Span(nearest, nearest)
        if nearest != present:
            notes.append(f"{tag} is at {present:g}, outside its limit of {allowed}; it goes there as fast as it may.")
        if rate and span != (present, present):
            scale = width or max(span.high, present) - min(span.low, present)
            movable.append(Bounds(tag, column, present, span, rate, scale))
    if refusals and not movable:
        raise ModelError(" ".join(["No control can be moved.", *refusals]))
    return movable, notes + [f"{refusal} Until then it is left alone." for refusal in refusals]


def _span(rule: TagRules) -> Span:
    low, high = rule.limits
    return Span(-math.inf if low is None else low, math.inf if high is None else high)


def _overlap(*spans: Span) -> Span:
    return Span(max(span.low for span in spans), min(span.high for span in spans))
