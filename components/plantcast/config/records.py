"""The keys that say where an area's records are and what they mean."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

import pandas as pd
from pandas.tseries.frequencies import to_offset
from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from ..utils.names import listing
from .section import Positive, Section, Steps, Tags, as_list


def _text_that(is_valid: Callable[[str], object], otherwise: str) -> AfterValidator:
    def check(text: str) -> str:
        with suppress(LookupError, ValueError, OSError):
            if is_valid(text):
                return text
        raise ValueError(f"'{text}' is not {otherwise}")

    return AfterValidator(check)


def _is_step(text: str) -> bool:
    return (offset := to_offset(text)).n > 0 and offset.rule_code != "ns"  # times are kept in microseconds


def _is_delay(text: str) -> bool:
    return not text.replace(".", "").isdigit() and pd.Timedelta(text) >= pd.Timedelta(0)  # a bare number would be ns


def _check_secret_name(name: str) -> str:
    if not re.fullmatch(r"[\w-]+", name):  # It is not quoted back: it may be the URL itself.
        raise ValueError("give the name of the variable or secret that holds the URL, not the URL")
    return name


def _check_targets(tags: tuple[str, ...]) -> tuple[str, ...]:
    if not tags:
        raise ValueError("name at least one tag to forecast")
    return tags


Duration = Annotated[str, _text_that(_is_delay, "a delay; write it as 45min, 8h or 2D")]
Timezone = Annotated[str, _text_that(ZoneInfo, "a time zone; write it as Europe/Berlin or UTC")]
Encoding = Annotated[str, _text_that("a".encode, "a code page; write it as cp1250, gbk or utf-8")]
SecretName = Annotated[str, AfterValidator(_check_secret_name)]
Codes = Annotated[tuple[float, ...], BeforeValidator(as_list)]


class AreaReading(Section):
    """The keys of `Reading` that an area may set for all its sources."""

    time: str | None = None
    timezone: Timezone | None = None
    day_first: bool | None = None
    decimal: Literal[".", ","] | None = None
    encoding: Encoding | None = None


class Reading(AreaReading):
    """The keys that settle what a file or table leaves open. None: as the data shows."""

    sheet: str | None = None
    tag: str | None = None
    value: str | None = None
    quality: str | None = None
    good: Tags = ()


class Source(Reading):
    """Files, or a database's table or query. Keys that it leaves out are the area's."""

    path: Path | None = None
    url_env: SecretName | None = None
    url_secret: SecretName | None = None
    table: str | None = None
    query: str | None = None
    prefix: str = ""

    @model_validator(mode="after")
    def _name_one_place(self) -> Self:
        if sum(map(bool, (self.path, self.url_env, self.url_secret))) != 1:
            raise ValueError("a source has one of `path`, `url_env` and `url_secret`")
        if bool(self.table) + bool(self.query) != (self.path is None):
            raise ValueError("a database needs either `table` or `query`, and a file takes neither")
        return self

    @property
    def label(self) -> str:
        return self.path.name if self.path else f"{self.url_env or self.url_secret} ({self.table or 'query'})"


def _form(source: Any) -> str:
    return "[list]" if isinstance(source, list | tuple) else "[keys]" if isinstance(source, dict | Source) else "[path]"


# Chosen by form, so that a mistake gets one message and not one for each alternative.
_Path = Annotated[Path, Tag("[path]")]
_Keys = Annotated[Source, Tag("[keys]")]
_List = Annotated[tuple[Annotated[_Path | _Keys, Discriminator(_form)], ...], Field(min_length=1), Tag("[list]")]
Sources = Annotated[_Path | _Keys | _List, Discriminator(_form)]


def as_sources(given: Sources) -> tuple[Source, ...]:
    listed = given if isinstance(given, tuple) else (given,)
    return tuple(Source(path=each) if isinstance(each, Path) else each for each in listed)


class TagRules(Section):
    unit: str = ""
    limits: tuple[float | None, float | None] = (None, None)
    rate: Positive | None = None  # the most that a recommended plan moves a control in one step
    delay: Duration | None = None
    missing: Codes | None = None  # None: the area's
    interpolated: bool | None = None  # None: as the records show

    @model_validator(mode="after")
    def _order_limits(self) -> Self:
        low, high = self.limits
        if low is not None and high is not None and low >= high:
            raise ValueError(f"limits are [lowest, highest], not [{low:g}, {high:g}]")
        return self


class AreaTags(AreaReading):
    """The keys that say what an area's records mean. A stored model carries them."""

    time: str
    step: Annotated[str, _text_that(_is_step, "a step; write it as 30s, 5min, 1h, 1D, 1W or 1MS")]
    horizon: Steps
    targets: Annotated[Tags, AfterValidator(_check_targets)]
    controls: Tags = ()
    known: Tags = ()
    helpers: Tags = ()
    tags: dict[str, TagRules] = Field(default_factory=dict)

    @property
    def reading(self) -> Reading:
        return Reading(**{key: getattr(self, key) for key in AreaReading.model_fields})

    @property
    def outputs(self) -> tuple[str, ...]:
        """What a network that is not anchored learns to forecast; only targets are given out."""
        return self.targets + self.helpers

    @property
    def planned(self) -> tuple[str, ...]:
        """The tags that are known over the horizon."""
        return self.controls + self.known


class AreaRecords(AreaTags):
    source: Sources | None = None  # required in a plant file
    ignore: Tags = ()
    missing: Codes | None = None  # None: as the records show

    @property
    def sources(self) -> tuple[Source, ...]:
        return as_sources(self.source) if self.source else ()

    @model_validator(mode="after")
    def _give_each_tag_one_role(self) -> Self:
        counts = Counter((self.time, *self.outputs, *self.planned, *self.ignore))
        if twice := [tag for tag, count in counts.items() if count > 1]:
            raise ValueError(f"a column has one role, but these are listed twice: {listing(twice)}")
        if "time" in self.planned:
            raise ValueError("a planned tag cannot be called 'time', which is a plan's first column; rename it")
        return self
