"""A forecasting problem as both sides get it, and the one score of their forecasts."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Problem:
    """Records on a regular grid. Nothing from `test_start` on may be fitted; a forecast reads up to its origin."""

    plant_file: str
    area: str
    source: str
    time: str
    step: str
    horizon: int
    targets: list[str]
    helpers: list[str]
    planned: list[str]
    observed: list[str]
    test_start: str
    origins: list[str]

    @classmethod
    def load(cls, path: str) -> "Problem":
        return cls(**json.loads(Path(path).read_text()))

    def save(self, path: Path) -> Path:
        path.write_text(json.dumps(asdict(self)))
        return path

    @cached_property
    def records(self) -> pd.DataFrame:
        """Raw values, NaN where nothing was measured."""
        table = pd.read_csv(self.source, index_col=self.time, parse_dates=True)
        return table[self.targets + self.helpers + self.planned + self.observed].astype(float).asfreq(self.step)

    @property
    def fitted_rows(self) -> int:
        return int(self.records.index.searchsorted(pd.Timestamp(self.test_start)))

    @property
    def origin_rows(self) -> np.ndarray:
        return self.records.index.get_indexer(pd.to_datetime(self.origins))

    def request(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """What one forecast is made from: all raw records up to the last origin, and a complete plan."""
        first_planned = self.origin_rows[-1] + 1
        plan = self.records[self.planned].ffill().iloc[first_planned : first_planned + self.horizon]
        return self.records.iloc[:first_planned], plan

    def score(self, forecasts: np.ndarray) -> float:
        """The MAE of [origins, horizon, targets] on measured values over persistence's; the targets' geometric mean."""
        targets, rows = self.records[self.targets], self.origin_rows
        actual = targets.to_numpy()[rows[:, None] + np.arange(1, self.horizon + 1)]
        if forecasts.shape != actual.shape or not np.isfinite(forecasts).all():
            raise ValueError(f"Expected finite forecasts of shape {actual.shape}; these have shape {forecasts.shape}")
        held = targets.ffill().to_numpy()[rows, None]
        error, naive = (np.nanmean(np.abs(each - actual), axis=(0, 1)) for each in (forecasts, held))
        return float(np.exp(np.log(error / naive).mean()))
