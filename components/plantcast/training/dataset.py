"""An area's table with its periods, and the score that every choice on validation goes by."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..data.guard import Guard
from ..data.preprocessing import ModelInputs, fit_statistics
from ..data.splits import Split, origins_for, stratified_sample
from ..evaluation.backtest import Outcomes
from ..forecaster.records import resolve_origin
from ..identification.feedback import Structure
from ..identification.identify import Identified, identify, through_responses
from ..identification.signals import Signals

_MAX_PARTS = 4
MIN_GAIN, _ONE_PART_GAIN = 0.005, 0.05
_HELD_OUT_ORIGINS = 500


class ValidationScorer:
    """MAE relative to persistence, as a geometric mean over targets and over parts of the period.

    Forecasts are [origins, horizon, targets], with origins in time order.
    """

    def __init__(self, origins: np.ndarray, actual: np.ndarray, persistence: np.ndarray) -> None:
        self.origins, self._actual = origins, np.nan_to_num(actual)
        self._measured = ~np.isnan(actual) & ~np.isnan(persistence)
        # One rough part must not decide alone, but one shorter than two horizons says too little.
        span = int(origins[-1] - origins[0])
        count = min(max(span // (2 * actual.shape[1]), 1), _MAX_PARTS, len(origins))
        self._starts = np.linspace(0, len(origins), count, endpoint=False).astype(int)
        naive = self._errors(np.nan_to_num(persistence))
        self._scored = np.add.reduceat(self._measured.sum(axis=1), self._starts) > 0
        # Keeps the ratio finite over a part in which a target stood still.
        self._floor = 0.01 * naive.mean(axis=0) + 1e-9
        self._naive = naive + self._floor

    def score(self, forecasts: np.ndarray) -> float:
        return float(np.exp(self._log_ratios(forecasts)[self._scored].mean()))

    def score_by_target(self, forecasts: np.ndarray) -> np.ndarray:
        return np.exp(self._log_ratios(forecasts).mean(axis=0))

    def best_of(self, options: Sequence[np.ndarray], min_gains: Sequence[float] = (MIN_GAIN,)) -> np.ndarray:
        """Each target's best option. To replace the first, another has to do better steadily, not just on average."""
        ratios = np.array(list(map(self._log_ratios, options)))
        change = ratios - ratios[0]
        # One part shows nothing of the spread, so it has to show a large gain.
        doubt = 0.5 * change.std(axis=1) + np.c_[list(min_gains)] + _ONE_PART_GAIN * (change.shape[1] == 1)
        doubt[0] = 0
        return (change.mean(axis=1) + doubt).argmin(axis=0)

    def _log_ratios(self, forecasts: np.ndarray) -> np.ndarray:
        return np.log((self._errors(forecasts) + self._floor) / self._naive)

    def _errors(self, forecasts: np.ndarray) -> np.ndarray:
        """[parts, targets]"""
        sizes = np.abs(forecasts - self._actual) * self._measured
        return np.add.reduceat(np.einsum("ohk->ok", sizes).astype(np.float64), self._starts)


@dataclass(frozen=True)
class Dataset(Outcomes):
    """The preprocessor's statistics are those of the training period."""

    split: Split
    guard: Guard  # fitted on the training period
    raw: pd.DataFrame  # `table` before the guard screened it
    findings: list[str]  # of the guard
    structure: Structure | None = None  # as found before the test period
    feedback: tuple[str, ...] = ()  # the controls that answer the plant
    width: int | None = None  # if it is set, models read only the first so many columns

    @property
    def exogenous(self) -> tuple[str, ...]:
        """The planned tags whose recorded future a fair score may use."""
        return tuple(tag for tag in self.schema.planned if tag not in self.feedback)

    @property
    def given(self) -> tuple[str, ...]:
        """Those of them that a direct model may learn from."""
        applied = through_responses(self.schema, self.feedback) if self.structure else ()
        return tuple(tag for tag in self.schema.planned if tag not in applied)

    @cached_property
    def data(self) -> ModelInputs:
        return self.preprocessor.prepare(self.table.iloc[:, : self.width]).given_only(self.given)

    def identify(self) -> Identified:
        """From the training period."""
        assert self.structure
        signals = Signals(self.table.iloc[: self.split.train.stop], self.preprocessor)
        return identify(signals, self.structure, self.feedback)

    @cached_property
    def recorded(self) -> np.ndarray:
        """Whether each row holds any value: false through a shutdown."""
        return self.table.notna().any(axis=1).to_numpy()

    @property
    def last_time(self) -> pd.Timestamp:
        """The last time recorded. The table may go on, with a plan or just dates written ahead."""
        return resolve_origin(self.schema, self.raw)

    def origins(self, period: range) -> np.ndarray:
        # A target that starts late must not cost the others their earlier records.
        usable = self.recorded & ~np.isnan(self.persistence).all(axis=1)
        return origins_for(period, self.schema.horizon, usable, ~np.isnan(self.actual).all(axis=1))

    def sampled_origins(self, period: range) -> np.ndarray:
        return stratified_sample(self.origins(period), _HELD_OUT_ORIGINS)

    def actual_after(self, origins: np.ndarray) -> np.ndarray:
        """[origins, horizon, targets]"""
        return self.actual[origins[:, None] + self.schema.lead_steps]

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
        table = (guard := Guard.fit(self.raw, self.schema)).screen(self.raw).measurements
        preprocessor = replace(self.preprocessor, statistics=fit_statistics(table.to_numpy(), self.schema))
        return replace(self, table=table, preprocessor=preprocessor, split=Split(rows, nothing, nothing), guard=guard)
