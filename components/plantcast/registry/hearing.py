"""Gathering the forecasts that the gate judges a version on, and recording its verdict."""

import json
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd
from mlflow.entities.model_registry import ModelVersion

from ..config import Area
from ..data.sources import read_source
from ..errors import DataError, ModelError
from ..evaluation.gate import FEWEST_BLOCKS, judge
from .store import Store
from .versions import open_forecaster, stored_test_forecasts

if TYPE_CHECKING:
    from ..evaluation.hindsight import Hindsight

TEST_PERIOD, SINCE_FIT = "its test period", "the records since the fit"


class Ruling(NamedTuple):
    version: int
    passed: bool
    reason: str
    period: str | None = None  # None: there was too little to judge
    evidence: dict[str, Any] | None = None
    judged: pd.DataFrame | None = None

    @property
    def outcome(self) -> str:
        return "passed" if self.passed else "refused" if self.period else "waiting"

    def sentence(self, name: str) -> str:
        return f"{name} version {self.version} is {'the champion' if self.passed else 'not promoted'}: {self.reason}."


class Hearing:
    """Judges versions against one champion, or none. Records and models are read only when they are needed."""

    def __init__(
        self, store: Store, area: Area, champion: ModelVersion | None, until: pd.Timestamp | None = None
    ) -> None:
        self.store, self.area, self.champion, self.until = store, area, champion, until

    def rule(self, version: ModelVersion, use_test_period: bool = True) -> Ruling:
        """The records since the fit come first: they judge the registered model, not its evaluated twin."""
        try:
            if self.champion is None:
                if use_test_period and (tested := self._on_test_period(version)).period:
                    return tested
                return self._since_fit(version)
            recent = self._since_fit(version)
            if recent.period or not use_test_period or not (tested := self._on_test_period(version)).period:
                return recent
        except DataError as error:
            raise ModelError(
                f"{version.name} version {version.version} cannot be judged. {error} "
                "To promote it unjudged, pass --force and --reason."
            ) from None
        return tested if tested.passed else tested._replace(reason=f"{tested.reason}; {recent.reason}")

    def record(self, name: str, ruling: Ruling) -> None:
        for key, text in (
            ("gate", f"{ruling.outcome}: {ruling.reason}"),
            ("gate_evidence", json.dumps(ruling.evidence)),
        ):
            self.store.client.set_model_version_tag(name, str(ruling.version), key, text)

    @cached_property
    def records(self) -> pd.DataFrame:
        return read_source(self.area).values.loc[: self.until]

    @cached_property
    def _rival(self) -> "Hindsight | None":
        return self._open(self.champion) if self.champion else None

    def _open(self, version: ModelVersion) -> "Hindsight":
        from ..evaluation.hindsight import Hindsight  # a first promotion needs neither torch nor the records

        return Hindsight(open_forecaster(self.store, version), self.records)

    def _on_test_period(self, version: ModelVersion) -> Ruling:
        judged = stored_test_forecasts(self.store, version)
        if self._rival and not len(judged := self._rival.as_champion_beside(judged)):
            return Ruling(int(version.version), False, "the champion was fitted on all of its test period")
        return self._ruling(version, judged, TEST_PERIOD)

    def _since_fit(self, version: ModelVersion) -> Ruling:
        own = self._open(version)
        start = max(each.forecaster.fitted_until for each in (own, self._rival) if each)
        have = max(int(own.recorded[-1] - own.table.index.searchsorted(start)), 0)
        if (needed := FEWEST_BLOCKS * own.layout.horizon - have) > 0 or not len(origins := own.origins_since(start)):
            reason = f"it needs {max(needed, 1):,} more records to be judged on those after {start}"
            return Ruling(int(version.version), False, reason, evidence={"records_needed": max(needed, 1)})
        judged = own.with_outcomes(own.backtest(origins))
        return self._ruling(version, self._rival.as_champion_beside(judged) if self._rival else judged, SINCE_FIT)

    def _ruling(self, version: ModelVersion, judged: pd.DataFrame, period: str) -> Ruling:
        origins = judged["origin"]
        verdicts = judge(judged, pd.Timedelta((judged["time"] - origins).min()))
        evidence = {
            "period": period,
            "origins": origins.nunique(),
            "from": origins.min().isoformat(),
            "to": origins.max().isoformat(),
            "champion": int(self.champion.version) if self.champion else None,
            "relative_mae": {rival: verdict.relative_mae for rival, verdict in verdicts.items()},
        }
        failed = [verdict for verdict in verdicts.values() if not verdict.passed]
        reasons = dict.fromkeys(verdict.reason for verdict in failed or verdicts.values())
        undecided = bool(failed) and all(verdict.undecided for verdict in failed)
        reason = f"on {period}, {' and '.join(reasons)}"
        return Ruling(int(version.version), not failed, reason, None if undecided else period, evidence, judged)
