"""From a table in plant units to what models read. Training and forecasting share this code."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..config import Cleaning
from .cleaning import clean_tag
from .layout import Layout
from .scaling import TagStatistics

_LARGEST_SCALED = 1e4  # keeps float32 sums of squares finite


@dataclass(frozen=True)
class Prepared:
    """A stretch of the grid as models read it."""

    layout: Layout
    inputs: np.ndarray  # [rows, columns]: as known at each row, cleaned, filled and scaled
    labels: np.ndarray  # [rows, outputs]: scaled measurements at their own time, NaN where there is none
    step_numbers: np.ndarray  # [rows]: steps since the grid's point, the same in any stretch
    outliers: np.ndarray  # [columns]: how many measurements cleaning held back

    def since(self, row: int) -> "Prepared":
        return replace(self, inputs=self.inputs[row:], labels=self.labels[row:], step_numbers=self.step_numbers[row:])

    def labels_after(self, origins: np.ndarray) -> np.ndarray:
        """[origins, horizon, outputs]"""
        return self.labels.take(origins[:, None] + np.arange(1, self.layout.horizon + 1), axis=0)


@dataclass(frozen=True)
class Preprocessor:
    """Tables are [rows, columns] in the layout's order; trailing columns may be left off."""

    layout: Layout
    statistics: TagStatistics
    cleaning: Cleaning  # with no `auto` left

    def measurements(self, values: np.ndarray, count: int) -> np.ndarray:
        """The first `count` columns, NaN where a value is missing or invalid. Scores and losses use these."""
        part, statistics = values[:, :count], self.statistics
        return np.where((part >= statistics.lowest[:count]) & (part <= statistics.highest[:count]), part, np.nan)

    def latest_measurements(self, values: np.ndarray) -> np.ndarray:
        """Each target's last measurement known at each row: the persistence forecast."""
        measured = self.measurements(values, len(self.layout.targets))
        columns = zip(measured.T, self.layout.delays, strict=False)
        return np.column_stack([clean_tag(_delayed(tag, delay), 0, np.inf, 2, 0.0, 1)[0] for tag, delay in columns])

    def prepare(self, table: pd.DataFrame, first: int = 0) -> Prepared:
        """Rows `first` onward. Earlier rows still supply the values that fill gaps."""
        values, grid = table.to_numpy(), self.layout.grid
        inputs, outliers = self._inputs(values, first)
        step_numbers = (table.index[first:] - grid.point).to_numpy() // grid.length.to_numpy()
        return Prepared(self.layout, inputs, self._labels(values[first:]), step_numbers, outliers)

    def _inputs(self, values: np.ndarray, first: int) -> tuple[np.ndarray, np.ndarray]:
        layout, statistics, cleaning = self.layout, self.statistics, self.cleaning
        z = np.inf if cleaning.outlier_z == "off" else float(cleaning.outlier_z)
        planned = range(len(layout.columns))[layout.planned_columns]
        scaled = np.zeros((len(values) - first, values.shape[1]), dtype=np.float32, order="F")
        outliers = np.zeros(values.shape[1], dtype=int)
        for index, (tag, delay) in enumerate(zip(values.T, layout.delays, strict=False)):
            if statistics.spread[index] == 0:  # no weight was ever trained on its moves
                continue
            valid = np.where((tag >= statistics.lowest[index]) & (tag <= statistics.highest[index]), tag, np.nan)
            as_planned = index in planned
            cleaned, outliers[index] = clean_tag(
                _delayed(valid, delay),
                first,
                np.inf if as_planned else z,
                cleaning.outlier_window,
                statistics.jitter[index],
                1 if as_planned else int(cleaning.smoothing),
            )
            standard = (cleaned - statistics.center[index]) / statistics.spread[index]
            scaled[:, index] = np.where(np.isnan(standard), 0, standard.clip(-_LARGEST_SCALED, _LARGEST_SCALED))
        return scaled, outliers

    def _labels(self, values: np.ndarray) -> np.ndarray:
        count, statistics = len(self.layout.outputs), self.statistics
        spread = np.where(statistics.spread[:count] > 0, statistics.spread[:count], np.nan)
        scaled = (self.measurements(values, count) - statistics.center[:count]) / spread
        return np.ascontiguousarray(scaled.clip(-_LARGEST_SCALED, _LARGEST_SCALED), dtype=np.float32)

    def to_plant_units(self, scaled: np.ndarray) -> np.ndarray:
        """Scaled outputs [..., outputs] as targets in plant units, inside their limits."""
        count, statistics = len(self.layout.targets), self.statistics
        values = scaled[..., :count] * statistics.spread[:count] + statistics.center[:count]
        return values.clip(*self.layout.limits[:count].T)


def _delayed(values: np.ndarray, steps: int) -> np.ndarray:
    if steps == 0:
        return np.ascontiguousarray(values)
    return np.concatenate([np.full(min(steps, len(values)), np.nan), values[:-steps]])
