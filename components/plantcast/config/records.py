"""The keys that say where an area's records are and what they mean."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pandas.tseries.frequencies import to_offset
from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, PrivateAttr, Tag, model_validator

from ..utils.names import listing, suggest
from .knowledge import KnownResponse, Loop
from .section import Duration, Horizon, Offset, Positive, Section, Share, Tags, as_list, text_that


def _is_step(text: str) -> bool:
    return (offset := to_offset(text)).n > 0 and offset.rule_code != "ns"  # times are kept in microseconds


def _check_secret_name(name: str) -> str:
    if not re.fullmatch(r"[\w-]+", name):  # It is not quoted back: it may be the URL itself.
        raise ValueError("give the name of the variable or secret that holds the URL, not the URL")
    return name


def _check_periods(periods: Any) -> Any:
    if not isinstance(periods, list | tuple) or not all(isinstance(each, list | tuple) for each in periods):
        raise ValueError("write it as [[FROM, TO], [FROM, TO]]")
    return [list(map(str, each)) for each in periods]


def _check_targets(tags: tuple[str, ...]) -> tuple[str, ...]:
    if not tags:
        raise ValueError("name at least one tag to forecast")
    return tags


Timezone = Annotated[str, text_that(ZoneInfo, "a time zone; write it as Europe/Berlin or UTC")]
Encoding = Annotated[str, text_that("a".encode, "a code page; write it as cp1250, gbk or utf-8")]
SecretName = Annotated[str, AfterValidator(_check_secret_name)]
TimeColumns = Annotated[
    str | Annotated[tuple[str, ...], Field(min_length=2, max_length=7)],
    BeforeValidator(lambda given: given[0] if isinstance(given, list | tuple) and len(given) == 1 else given),
]
Formula = Annotated[str, Field(min_length=1, max_length=1000)]
Quantiles = Annotated[
    tuple[Share, ...],
    BeforeValidator(as_list),
    Field(max_length=99),
    AfterValidator(lambda each: tuple(sorted({round(share, 6) for share in each}))),
]
_OF_PLANS = ("controls", "known", "responses", "loops")
Codes = Annotated[tuple[float, ...], BeforeValidator(as_list)]


class AreaReading(Section):
    """The keys of `Reading` that an area may set for all its sources."""

    time: TimeColumns | None = None
    time_format: Annotated[str, Field(max_length=100)] | None = None
    timezone: Timezone | None = None
    day_first: bool | None = None
    decimal: Literal[".", ","] | None = None
    encoding: Encoding | None = None

    @property
    def time_columns(self) -> tuple[str, ...]:
        return (self.time,) if isinstance(self.time, str) else self.time or ()


class Reading(AreaReading):
    """The keys that settle what a file or table leaves open. None: as the data shows."""

    start: str | None = None  # the time column counts seconds from this time
    sheet: str | None = None
    header_row: Annotated[tuple[Annotated[int, Field(ge=1, le=10_000)], ...], BeforeValidator(as_list)] = ()
    tag: Annotated[Tags, AfterValidator(lambda names: tuple(filter(None, names)))] | None = None  # (): a wide table
    value: str | None = None
    quality: Tags = ()
    good: Tags = ()
    _words: dict[str, float] = PrivateAttr({})
    _keeps_text: bool = PrivateAttr(False)
    _is_lenient: bool = PrivateAttr(False)

    def with_source(self, keys: dict[str, Any], lenient: bool = False) -> Self:
        """With the keys of a source. If `lenient`, a table that lacks the columns which they name is read without."""
        merged = self.model_copy(
            update={key: each for key, each in keys.items() if each != Reading.model_fields[key].default}
        )
        merged._is_lenient = lenient
        return merged

    @property
    def is_lenient(self) -> bool:
        return self._is_lenient

    @property
    def keeps_text(self) -> bool:
        """Whether a tag that holds a few words is read, with a code for each word."""
        return self._keeps_text

    @property
    def words(self) -> dict[str, float]:
        """Those in lower case that stand for numbers, such as the modes of a loop."""
        return self._words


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
    def reading_keys(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in Reading.model_fields}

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
    spec: tuple[float | None, float | None] = (None, None)  # values outside it are real, but unwanted
    rate: Positive | None = None  # the most that a recommended plan moves a control in one step
    delay: Duration | None = None
    offset: Offset | None = None  # from a result's stamp to when its sample was taken, or its composite ended
    composite: Duration | None = None  # the period that one result stands for
    missing: Codes | None = None  # None: the area's
    interpolated: bool | None = None  # None: as the records show
    aggregation: Literal["mean", "last", "sum", "max", "angle", "counter"] = "mean"
    transform: Literal["log"] | None = None
    feedback: bool | None = None  # whether a control answers the plant; None: as the records show

    @model_validator(mode="after")
    def _order_limits(self) -> Self:
        for key, (low, high) in {"limits are": self.limits, "a spec is": self.spec}.items():
            if low is not None and high is not None and low >= high:
                raise ValueError(f"{key} [lowest, highest], not [{low:g}, {high:g}]")
        for low, high in ((self.spec[0], self.limits[1]), (self.limits[0], self.spec[1])):
            if low is not None and high is not None and low > high:
                raise ValueError("the spec lies wholly outside the limits")
        return self


class AreaTags(AreaReading):
    """The keys that say what an area's records mean. A stored model carries them."""

    time: TimeColumns
    step: Annotated[str, text_that(_is_step, "a step; write it as 30s, 5min, 1h, 1D, 1W or 1MS")]
    horizon: Horizon  # 0 for a soft sensor
    targets: Annotated[Tags, AfterValidator(_check_targets)]
    controls: Tags = ()
    known: Tags = ()
    helpers: Tags = ()
    tags: dict[str, TagRules] = Field(default_factory=dict)
    responses: dict[str, dict[str, KnownResponse]] = Field(default_factory=dict)  # by control, and then by target
    loops: dict[str, Loop] = Field(default_factory=dict)
    derived: dict[str, Formula] = Field(default_factory=dict)
    running: Formula | None = None
    exclude: Annotated[tuple[tuple[str, str], ...], BeforeValidator(_check_periods)] = ()
    settle: Duration | None = None
    quantiles: Quantiles = ()

    @model_validator(mode="before")
    @classmethod
    def _plan_nothing_for_a_soft_sensor(cls, keys: Any) -> Any:
        """It has no future to plan, so it reads such tags as observed ones."""
        is_soft = isinstance(keys, dict) and str(keys.get("horizon")) == "0"
        return {key: each for key, each in keys.items() if key not in _OF_PLANS} if is_soft else keys

    @property
    def steps(self) -> int:
        """How many values of each target one forecast has."""
        return max(self.horizon, 1)

    @property
    def reading(self) -> Reading:
        reading = Reading(**{key: getattr(self, key) for key in AreaReading.model_fields})
        reading.words.update(pair for loop in self.loops.values() for pair in loop.words.items())
        reading._keeps_text = True
        return reading

    @property
    def outputs(self) -> tuple[str, ...]:
        """What a network that is not anchored learns to forecast; only targets are given out."""
        return self.targets + self.helpers

    @property
    def planned(self) -> tuple[str, ...]:
        """The tags that are known over the horizon."""
        return self.controls + self.known

    def loop_of(self, control: str) -> Loop | None:
        return next((loop for loop in self.loops.values() if control in (loop.set_point, loop.output)), None)


class AreaRecords(AreaTags):
    source: Sources | None = None  # required in a plant file
    ignore: Tags = ()
    missing: Codes | None = None  # None: as the records show

    @property
    def sources(self) -> tuple[Source, ...]:
        return as_sources(self.source) if self.source else ()

    @model_validator(mode="after")
    def _give_each_tag_one_role(self) -> Self:
        counts = Counter((*self.time_columns, *self.outputs, *self.planned, *self.ignore))
        if twice := [tag for tag, count in counts.items() if count > 1]:
            raise ValueError(f"a column has one role, but these are listed twice: {listing(twice)}")
        for tag in (tag for tag in self.planned if tag in self.tags and self.tags[tag].transform):
            raise ValueError(f"{tag} is planned, so it cannot have a `transform`")
        if "time" in self.planned:
            raise ValueError("a planned tag cannot be called 'time', which is a plan's first column; rename it")
        return self

    @model_validator(mode="after")
    def _match_knowledge_to_roles(self) -> Self:
        with_feedback = [tag for tag, rules in self.tags.items() if rules.feedback is not None and self.horizon]
        for key, tags, role, allowed in (
            ("`responses`", self.responses, "controls", self.controls),
            ("`responses`", [tag for each in self.responses.values() for tag in each], "targets", self.targets),
            ("`feedback`", with_feedback, "controls", self.controls),
        ):
            for tag in (tag for tag in tags if tag not in allowed):
                raise ValueError(f"{key} names '{tag}', which is not among the {role}. {suggest(tag, allowed)}")
        for name, loop in self.loops.items():
            if (loop.set_point in self.controls) == (loop.output in self.controls):
                raise ValueError(f"list either the set point or the output of loop {name} under `controls`")
            if loop.mode in self.ignore:
                raise ValueError(f"the mode of loop {name} is needed, so take it out of `ignore`")
        return self
