"""What was measured, to score forecasts against."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..data.preprocessing import Preprocessor
from ..data.schema import TableSchema


@dataclass(frozen=True)
class Outcomes:
    table: pd.DataFrame  # on the grid, with the schema's columns
    preprocessor: Preprocessor

    @property
    def schema(self) -> TableSchema:
        return self.preprocessor.schema

    @cached_property
    def actual(self) -> np.ndarray:
        """[rows, targets] in plant units, NaN where nothing valid was measured."""
        return self.preprocessor.measurements(self.table.to_numpy(), len(self.schema.targets))

    @cached_property
    def persistence(self) -> np.ndarray:
        """[rows, targets] in plant units."""
        return self.preprocessor.latest_measurements(self.table.to_numpy())

    def score(self, forecasts: pd.DataFrame) -> pd.DataFrame:
        """A forecast table with `step`, `persistence` and `actual`, which is NaN where nothing valid is measured."""
        schema, targets = self.schema, pd.Index(self.schema.targets)
        times = self.table.index.append(schema.grid.after(self.table.index[-1], schema.horizon))
        origin, time = (times.get_indexer(forecasts[name]) for name in ("origin", "time"))
        target = targets.get_indexer(forecasts["tag"])
        inside = (origin >= 0) & (time >= 0) & (target >= 0)
        origin, time, target = origin[inside], time[inside], target[inside]
        actual = np.vstack([self.actual, np.full((schema.horizon, len(targets)), np.nan)])
        return forecasts[inside].assign(
            step=time - origin, actual=actual[time, target], persistence=self.persistence[origin, target]
        )
