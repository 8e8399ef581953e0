import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantcast.control.parsing import Change, Span, parse_amounts, parse_changes, parse_spans
from plantcast.errors import ConfigError

TAGS = ("T1", "Flow, main", "% Iron", "2nd pump")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("T1=68", [Change("T1", 0, 68, 1)]),
        (" t1 = +2.5 ", [Change("T1", 1, 2.5, 1)]),
        ("T1=\N{MINUS SIGN}2@10", [Change("T1", 1, -2, 10)]),
        ("T1==-2", [Change("T1", 0, -2, 1)]),
        ("% iron=-50%", [Change("% Iron", 0.5, 0, 1)]),
        (
            "T1=+1@5,Flow, main=3,2nd pump=1",
            [Change(TAGS[1], 0, 3, 1), Change(TAGS[3], 0, 1, 1), Change("T1", 1, 1, 5)],
        ),
    ],
)
def test_changes(text, expected):
    assert parse_changes(text, TAGS, 20) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "Cannot read"),
        ("T1", "Cannot read"),
        ("T1=+2,5", "Cannot read"),
        ("T1=nan", "Cannot read"),
        ("T1=1e999", "too large"),
        ("T1=5%", "a sign"),
        ("T1=1@21", "1 to 20"),
        ("T11=1", "Did you mean 'T1'"),
        ("T1=1," * 1000, "2,000 characters"),
    ],
    ids=lambda value: value[:12],
)
def test_a_wrong_change_is_told_why(text, words):
    with pytest.raises(ConfigError, match=words):
        parse_changes(text, TAGS, 20)


@given(st.floats(-1e20, 1e20), st.floats(0, 1e20))
def test_any_span_reads_back(low, width):
    high = low + width
    assert parse_spans([f"T1={low!r}..{high!r}"], TAGS, "target") == {"T1": Span(low, high)}
    assert parse_spans([f"T1>={low!r}", f"t1 <= {high!r}"], TAGS, "target") == {"T1": Span(low, high)}
    assert parse_spans([f"T1={low!r}"], TAGS, "target") == {"T1": Span(low, low)}


def test_open_and_impossible_spans():
    assert parse_spans(["T1=..3", "% Iron=60.."], TAGS, "target") == {"T1": (-math.inf, 3), "% Iron": (60, math.inf)}
    for texts in (["T1=3..1"], ["T1=1", "T1=2"], ["T1=.."], ["T1=0,35"]):
        with pytest.raises(ConfigError, match="T1"):
            parse_spans(texts, TAGS, "target")
    with pytest.raises(ConfigError, match="one number"):
        parse_amounts(["T1=-1"], TAGS, "control")
