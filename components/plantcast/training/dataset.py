"""An area's table with its periods, as the stages of training read it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..data.layout import Layout
from ..data.preprocessing import Prepared, Preprocessor
from ..data.scaling import fit_statistics
from ..data.splits import Split, origins_for, spread_out
from ..forecaster.records import resolve_origin
from .judge import Judge

_HELD_OUT_ORIGINS = 500


@dataclass(frozen=True)
class Dataset:
    """An area's table, with every statistic taken from the training period."""

    table: pd.DataFrame
    split: Split
    preprocessor: Preprocessor

    @property
    def layout(self) -> Layout:
        return self.preprocessor.layout

    @cached_property
    def data(self) -> Prepared:
        return self.preprocessor.prepare(self.table)

    @cached_property
    def actual(self) -> np.ndarray:
        """[rows, targets] in plant units, NaN where nothing valid was measured."""
        return self.preprocessor.measurements(self.table.to_numpy(), len(self.layout.targets))

    @cached_property
    def persistence(self) -> np.ndarray:
        """[rows, targets] in plant units."""
        return self.preprocessor.latest_measurements(self.table.to_numpy())

    @cached_property
    def recorded(self) -> np.ndarray:
        """Whether each row holds any value: false through a shutdown."""
        return self.table.notna().any(axis=1).to_numpy()

    @property
    def present(self) -> pd.Timestamp:
        """The last time recorded. The table may go on, with a plan or just dates written ahead."""
        return resolve_origin(self.layout, self.table)

    def origins(self, period: range) -> np.ndarray:
        # A target that starts late must not cost the others their earlier records.
        usable = self.recorded & ~np.isnan(self.persistence).all(axis=1)
        return origins_for(period, self.layout.horizon, usable, ~np.isnan(self.actual).all(axis=1))

    def sampled_origins(self, period: range) -> np.ndarray:
        return spread_out(self.origins(period), _HELD_OUT_ORIGINS)

    def actual_after(self, origins: np.ndarray) -> np.ndarray:
        """[origins, horizon, targets]"""
        return self.actual[origins[:, None] + np.arange(1, self.layout.horizon + 1)]

    @cached_property
    def judge(self) -> Judge:
        """Scores scaled forecasts from the validation origins."""
        origins, count = self.sampled_origins(self.split.validation), len(self.layout.targets)
        statistics = self.preprocessor.statistics
        persistence = (self.persistence[origins] - statistics.center[:count]) / statistics.spread[:count]
        return Judge(origins, self.data.labels_after(origins)[..., :count], persistence[:, None])

    def with_all_records(self) -> "Dataset":
        """For the refit: every record trains, and scales."""
        rows, nothing = range(len(self.table)), range(0)
        statistics = fit_statistics(self.table.to_numpy(), self.layout)
        return Dataset(self.table, Split(rows, nothing, nothing), replace(self.preprocessor, statistics=statistics))
