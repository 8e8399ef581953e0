"""An area's table with its periods, as the steps of training read it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..data.preprocessing import ModelInputs
from ..data.scaling import fit_statistics
from ..data.splits import Split, origins_for, stratified_sample
from ..evaluation.outcomes import Outcomes
from ..forecaster.records import resolve_origin
from .scorer import ValidationScorer

_HELD_OUT_ORIGINS = 500


@dataclass(frozen=True)
class Dataset(Outcomes):
    """The preprocessor's statistics are those of the training period."""

    split: Split

    @cached_property
    def data(self) -> ModelInputs:
        return self.preprocessor.prepare(self.table)

    @cached_property
    def recorded(self) -> np.ndarray:
        """Whether each row holds any value: false through a shutdown."""
        return self.table.notna().any(axis=1).to_numpy()

    @property
    def last_time(self) -> pd.Timestamp:
        """The last time recorded. The table may go on, with a plan or just dates written ahead."""
        return resolve_origin(self.schema, self.table)

    def origins(self, period: range) -> np.ndarray:
        # A target that starts late must not cost the others their earlier records.
        usable = self.recorded & ~np.isnan(self.persistence).all(axis=1)
        return origins_for(period, self.schema.horizon, usable, ~np.isnan(self.actual).all(axis=1))

    def sampled_origins(self, period: range) -> np.ndarray:
        return stratified_sample(self.origins(period), _HELD_OUT_ORIGINS)

    def actual_after(self, origins: np.ndarray) -> np.ndarray:
        """[origins, horizon, targets]"""
        return self.actual[origins[:, None] + np.arange(1, self.schema.horizon + 1)]

    @cached_property
    def scorer(self) -> ValidationScorer:
        """Scores scaled forecasts from the validation origins."""
        origins, count = self.sampled_origins(self.split.validation), len(self.schema.targets)
        statistics = self.preprocessor.statistics
        persistence = (self.persistence[origins] - statistics.center[:count]) / statistics.spread[:count]
        return ValidationScorer(origins, self.data.labels_after(origins)[..., :count], persistence[:, None])

    def with_all_records(self) -> "Dataset":
        """For the refit: every record trains, and scales."""
        rows, nothing = range(len(self.table)), range(0)
        statistics = fit_statistics(self.table.to_numpy(), self.schema)
        return Dataset(self.table, replace(self.preprocessor, statistics=statistics), Split(rows, nothing, nothing))
