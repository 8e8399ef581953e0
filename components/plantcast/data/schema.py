"""The columns of an area's table, in the order that every step relies on."""

from collections import ChainMap
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from pydantic import Field

from ..config import Area, AreaTags, Reading, TagRules
from .expressions import tags_in
from .grid import Grid
from .interpolation import Interpolation
from .missing_codes import Codes
from .text_tags import indicator_names

Values = TypeVar("Values", np.ndarray, pd.DataFrame)

_NO_RULES = TagRules()
_LARGEST_LOG = 300


def table_keys(area: Area) -> Reading:
    keys = ("tag", "value", "quality", "good")
    given = [source.model_dump(include=set(keys), exclude_defaults=True) for source in area.sources]
    return Reading(**ChainMap(*given))


class TableSchema(AreaTags):
    """Columns run: targets, helpers, controls, known, observed."""

    observed: tuple[str, ...]
    grid_point: str  # any one time on the grid
    jitter_seconds: float = 0
    codes: Codes = Field(default_factory=dict)  # the numbers that stand for a failed reading of each tag
    interpolated: dict[str, Interpolation] = Field(default_factory=dict)
    waits: dict[str, int] = Field(default_factory=dict)  # the steps until a column that held the future was known
    words: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # of each text tag
    holds: dict[str, int] = Field(default_factory=dict)  # the steps for which a value that is stored on change lasts
    sampled: tuple[str, ...] = ()  # the targets that a lab measures
    repeated: tuple[str, ...] = ()  # those of them whose results a historian repeats until the next one
    table_keys: Reading = Reading()  # how the source marks tags and quality, for raw tables that are sent to the model

    @cached_property
    def request_reading(self) -> Reading:
        return self.reading.with_source(dict(self.table_keys), lenient=True)

    def updated(self, **keys: Any) -> Self:
        return type(self)(**{name: getattr(self, name) for name in type(self).model_fields} | keys)

    @cached_property
    def indicators(self) -> dict[str, str]:
        """The text tag that each indicator column stands for."""
        return {name: tag for tag, words in self.words.items() for name in indicator_names(tag, words)}

    @cached_property
    def source_tags(self) -> tuple[str, ...]:
        """The tags that records must have."""
        return tuple(dict.fromkeys(self.indicators.get(tag, tag) for tag in self.columns if tag not in self.derived))

    @cached_property
    def logged(self) -> np.ndarray:
        """Whether the table holds each column's logarithm. Models, scaling and intervals then work on that."""
        return np.array([self.rules(tag).transform == "log" for tag in self.columns])

    def in_plant_units(self, values: Values) -> Values:
        """Values whose last axis is the first columns, as the targets are."""
        if not (logged := self.logged[: values.shape[-1]]).any():
            return values
        return values * ~logged + np.exp(np.minimum(values * logged, _LARGEST_LOG)) * logged

    def as_modelled(self, values: np.ndarray) -> np.ndarray:
        """The inverse of `in_plant_units`."""
        with np.errstate(divide="ignore"):
            return np.where(self.logged[: values.shape[-1]], np.log(values.clip(0)), values)

    @cached_property
    def lead_steps(self) -> np.ndarray:
        """How far after its origin each step of a forecast lies."""
        return np.arange(self.horizon + 1)[-self.steps :]

    @cached_property
    def specs(self) -> np.ndarray:
        """[2, targets], as the table holds them; infinite where there is none."""
        given = np.array([self.rules(tag).spec for tag in self.targets], dtype=float).T
        return np.where(np.isnan(given), [[-np.inf], [np.inf]], self.as_modelled(given))

    @cached_property
    def offsets(self) -> dict[str, int]:
        """The steps by which a tag's results are moved from their stamps."""
        given = {tag: rules.offset for tag, rules in self.tags.items() if rules.offset and tag in self.columns}
        return {tag: round(pd.Timedelta(offset) / self.grid.length) for tag, offset in given.items()}

    def composite_steps(self, tag: str) -> int:
        return max(self.grid.steps_in(pd.Timedelta(self.rules(tag).composite or 0)), 1)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return self.outputs + self.planned + self.observed

    @property
    def planned_columns(self) -> slice:
        return slice(len(self.outputs), len(self.outputs) + len(self.planned))

    @cached_property
    def grid(self) -> Grid:
        point = pd.Timestamp(self.grid_point)
        point = point.tz_convert(self.timezone or "UTC") if point.tz else point
        return Grid(self.step, point, pd.Timedelta(seconds=self.jitter_seconds).as_unit("us"))

    def measured(self, values: np.ndarray) -> np.ndarray:
        """Whether each row holds a measurement: it is not a shutdown, and not just planned tags."""
        present = ~np.isnan(values)
        present[:, self.planned_columns] = False
        return present.any(axis=1)

    def rules(self, tag: str) -> TagRules:
        return self.tags.get(tag, _NO_RULES)

    @cached_property
    def limits(self) -> np.ndarray:
        """The lowest and highest valid value of each column, as the table holds it: [columns, 2]."""
        limits = self.plant_limits.copy()
        with np.errstate(divide="ignore"):
            limits[self.logged] = np.log(limits[self.logged].clip(0))
        return limits

    @cached_property
    def plant_limits(self) -> np.ndarray:
        given = np.array([self.rules(tag).limits for tag in self.columns], dtype=float)
        return np.where(np.isnan(given), [-np.inf, np.inf], given)

    @cached_property
    def delays(self) -> np.ndarray:
        """How many steps after its time each column's value is known."""
        delays = [self.rules(tag).delay for tag in self.columns]
        waits = [self.interpolated[tag].wait if tag in self.interpolated else 0 for tag in self.columns]
        steps = np.maximum([self.grid.steps_in(pd.Timedelta(delay)) if delay else 0 for delay in delays], waits)
        steps = np.maximum(steps, [self.waits.get(tag, 0) for tag in self.columns])
        steps = (steps - [self.offsets.get(tag, 0) for tag in self.columns]).clip(0)
        if not self.horizon:  # a result for the origin itself would be what is to be estimated
            steps[: len(self.outputs)] = steps[: len(self.outputs)].clip(1)
        for column, parts in self.parts.items():  # a derived tag is known when the last of its parts is
            steps[column] = steps[[column, *parts]].max()
        return steps

    @cached_property
    def parts(self) -> dict[int, list[int]]:
        """The columns that each derived column is worked out from."""
        found = {tag: tags_in(formula, self.columns, f"`derived.{tag}`") for tag, formula in self.derived.items()}
        return {self.columns.index(tag): list(map(self.columns.index, parts)) for tag, parts in found.items()}
