"""The short forms in which users state changes, goals and limits, such as `T1=+2` and `AC<=0.35`."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..errors import ConfigError
from ..utils.names import match_names, plain_signs, suggest

_LONGEST_TEXT = 2000
_NUMBER = r"[+-]?(?:\d+(?:\.\d+|\.(?!\.))?|\.\d+)(?:[eE][+-]?\d+)?"
_CHANGE = re.compile(
    rf"\s*(?P<tag>.+?)\s*(?P<sign>==?)\s*(?P<value>{_NUMBER})\s*(?P<share>%)?\s*(?:@\s*(?P<step>\d+))?\s*(?:[,;](?!\d+\s*(?:[%@,;]|$))|$)"
)
_SPAN = re.compile(
    rf"\s*(?P<tag>.+?)\s*(?:=\s*(?P<low>{_NUMBER})?\s*(?:\.\.|:)\s*(?P<high>{_NUMBER})?|(?P<sign>[<>]=?|=)\s*(?P<value>{_NUMBER}))\s*"
)


class Change(NamedTuple):
    """From `step` on, the tag is `factor` times its last value, plus `offset`."""

    tag: str
    factor: float
    offset: float
    step: int


class Span(NamedTuple):
    low: float
    high: float

    def __str__(self) -> str:
        if self.low == self.high:
            return f"{self.low:g}"
        if math.isinf(self.low) or math.isinf(self.high):
            return f"at most {self.high:g}" if math.isinf(self.low) else f"at least {self.low:g}"
        return f"{self.low:g} to {self.high:g}"


def parse_changes(text: str, tags: Sequence[str], horizon: int) -> list[Change]:
    """`T1=68` sets a value, `T1=+2` and `Q=-5%` move one, `@10` starts at that step, and commas join several."""
    changes: list[Change] = []
    rest = _tidy(text)
    while rest or not changes:
        if not (match := _CHANGE.match(rest)):
            raise ConfigError(f"Cannot read the change '{text}'. Write it as T1=68, T1=+2.5, Q=-5% or T1=+2@10.")
        value, step = _finite(match["value"]), int(match["step"] or 1)
        relative = match["sign"] == "=" and match["value"][0] in "+-"
        if match["share"] and not relative:
            raise ConfigError(f"In '{text}', give the percentage a sign, as in +5%, or leave out the % to set a value.")
        if not 1 <= step <= horizon:
            raise ConfigError(f"In '{text}', the step after @ must be from 1 to {horizon}, the horizon.")
        tag = find_tag(match["tag"], tags, "planned tag")
        changes.append(Change(tag, 1 + value / 100, 0, step) if match["share"] else Change(tag, relative, value, step))
        rest = rest[match.end() :].strip()
    return sorted(changes, key=lambda change: change.step)


def parse_spans(texts: Iterable[str], tags: Sequence[str], role: str) -> dict[str, Span]:
    """`F45=22`, `F45=20..24`, `AC<=0.35` and `AC>=0.3`. Two for one tag must both hold."""
    spans: dict[str, Span] = {}
    for text in texts:
        match = _SPAN.fullmatch(_tidy(text))
        if not match or not (match["value"] or match["low"] or match["high"]):
            raise ConfigError(f"Cannot read '{text}'. Write it as F45=22.5, F45=20..24, 'AC<=0.35' or 'AC>=0.3'.")
        low, high, sign = match["low"], match["high"], match["sign"]
        if sign:
            low, high = (None if sign[0] == other else match["value"] for other in "<>")
        tag = find_tag(match["tag"], tags, role)
        earlier = spans.get(tag, Span(-math.inf, math.inf))
        spans[tag] = Span(
            max(_finite(low), earlier.low) if low else earlier.low,
            min(_finite(high), earlier.high) if high else earlier.high,
        )
        if spans[tag].low > spans[tag].high:
            raise ConfigError(f"No value of {tag} can meet '{text}' and what else is asked of it. Write LOW..HIGH.")
    return spans


def parse_amounts(texts: Iterable[str], tags: Sequence[str], role: str) -> dict[str, float]:
    """`T1=0.5`"""
    spans = parse_spans(texts, tags, role)
    for tag, span in spans.items():
        if not 0 <= span.low == span.high:
            raise ConfigError(f"A rate or a weight is one number of 0 or more, but that of {tag} is {span}.")
    return {tag: span.low for tag, span in spans.items()}


def find_tag(name: str, tags: Sequence[str], role: str) -> str:
    if not (found := match_names([name], tags)):
        raise ConfigError(f"The model has no {role} '{name}'. {suggest(name, tags)}")
    return found[name]


def _tidy(text: str) -> str:
    if len(text) > _LONGEST_TEXT:
        raise ConfigError(f"A change, goal or limit takes up to {_LONGEST_TEXT:,} characters, not {len(text):,}.")
    return plain_signs(text)


def _finite(text: str) -> float:
    if not abs(value := float(text)) < 1e30:
        raise ConfigError(f"{text} is too large a number.")
    return value
