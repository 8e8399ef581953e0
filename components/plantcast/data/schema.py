"""The columns of an area's table, in the order that every step relies on."""

from functools import cached_property

import numpy as np
import pandas as pd
from pydantic import Field

from ..config import AreaTags, TagRules
from .grid import Grid
from .interpolation import Interpolation
from .missing_codes import Codes

_NO_RULES = TagRules()


class TableSchema(AreaTags):
    """Columns run: targets, helpers, controls, known, observed."""

    observed: tuple[str, ...]
    grid_point: str  # any one time on the grid
    jitter_seconds: float = 0
    codes: Codes = Field(default_factory=dict)  # the numbers that stand for a failed reading of each tag
    interpolated: dict[str, Interpolation] = Field(default_factory=dict)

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
        """The lowest and highest valid value of each column: [columns, 2]."""
        given = np.array([self.rules(tag).limits for tag in self.columns], dtype=float)
        return np.where(np.isnan(given), [-np.inf, np.inf], given)

    @cached_property
    def delays(self) -> np.ndarray:
        """How many steps after its time each column's value is known."""
        delays = [self.rules(tag).delay for tag in self.columns]
        waits = [self.interpolated[tag].wait if tag in self.interpolated else 0 for tag in self.columns]
        return np.maximum([self.grid.steps_in(pd.Timedelta(delay)) if delay else 0 for delay in delays], waits)
