"""The keys that say where an area's records are and what they mean."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

import pandas as pd
from pandas.tseries.frequencies import to_offset
from pydantic import AfterValidator, Field, model_validator

from ..names import listing
from .section import Section, Steps, Tags


def _check_step(text: str) -> str:
    try:
        forward = to_offset(text).n > 0
    except ValueError:
        forward = False
    if not forward:
        raise ValueError(f"'{text}' is not a step; write it as 30s, 5min, 1h, 1D, 1W or 1MS")
    return text


def _check_delay(text: str) -> str:
    try:
        # pandas would read a bare number as nanoseconds.
        valid = not text.replace(".", "").isdigit() and pd.Timedelta(text) >= pd.Timedelta(0)
    except ValueError:
        valid = False
    if not valid:
        raise ValueError(f"'{text}' is not a delay; write it as 45min, 8h or 2D")
    return text


def _check_timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"'{name}' is not a time zone; write it as Europe/Berlin or UTC") from None
    return name


class TagRules(Section):
    unit: str = ""
    limits: tuple[float | None, float | None] = (None, None)
    delay: Annotated[str, AfterValidator(_check_delay)] | None = None

    @model_validator(mode="after")
    def _order_limits(self) -> Self:
        low, high = self.limits
        if low is not None and high is not None and low >= high:
            raise ValueError(f"limits are [lowest, highest], not [{low:g}, {high:g}]")
        return self


class AreaTags(Section):
    """The keys that say what an area's records mean. A stored model carries them."""

    time: str
    step: Annotated[str, AfterValidator(_check_step)]
    horizon: Steps
    targets: Annotated[Tags, Field(min_length=1)]
    controls: Tags = ()
    known: Tags = ()
    helpers: Tags = ()
    tags: dict[str, TagRules] = {}
    timezone: Annotated[str, AfterValidator(_check_timezone)] | None = None
    day_first: bool | None = None
    decimal: Literal[".", ","] | None = None

    @property
    def outputs(self) -> tuple[str, ...]:
        """What a network that is not anchored learns to forecast; only targets are given out."""
        return self.targets + self.helpers

    @property
    def planned(self) -> tuple[str, ...]:
        """The tags that are known over the horizon."""
        return self.controls + self.known


class AreaRecords(AreaTags):
    source: Path
    ignore: Tags = ()

    @model_validator(mode="after")
    def _give_each_tag_one_role(self) -> Self:
        counts = Counter((self.time, *self.outputs, *self.planned, *self.ignore))
        if twice := [tag for tag, count in counts.items() if count > 1]:
            raise ValueError(f"a column has one role, but these are listed twice: {listing(twice)}")
        return self
