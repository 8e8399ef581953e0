"""One fold of a comparison, as a rival sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..data.preprocessing import ModelInputs
from ..training.dataset import Dataset


@dataclass(frozen=True)
class Fold:
    dataset: Dataset  # the records before the fold
    table: pd.DataFrame  # all records as the fold's guard passed them, as they were measured
    origins: np.ndarray  # rows of `table`
    given: tuple[str, ...]  # the planned tags whose future may be read

    @cached_property
    def data(self) -> ModelInputs:
        return self.dataset.preprocessor.prepare(self.table).given_only(self.given)

    @property
    def fitted_origins(self) -> np.ndarray:
        return self.dataset.origins(range(len(self.dataset.table)))

    def in_plant_units(self, scaled: np.ndarray) -> np.ndarray:
        return self.dataset.schema.in_plant_units(self.dataset.preprocessor.to_plant_units(scaled))

    def known_at(self, origin: int, rows: int | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The last `rows` records, blank where a late result has not come yet, and the plan. In plant units."""
        schema = self.dataset.schema
        history = schema.in_plant_units(self.table.iloc[max(origin + 1 - (rows or origin + 1), 0) : origin + 1]).copy()
        for column in np.flatnonzero(schema.delays):
            history.iloc[-schema.delays[column] :, column] = np.nan
        return history, schema.in_plant_units(self.table.iloc[origin + schema.lead_steps])[list(self.given)]


# Forecasts [origins, steps, targets] in plant units: alone, or with the lower and upper edges of their intervals.
Rival = Callable[[Fold, float], list[np.ndarray]]
