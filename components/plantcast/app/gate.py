"""The promotion gate: gathering the forecasts that a version is evaluated on, and deciding."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..data.grid import Grid
from ..data.sources import read_source
from ..errors import DataError, ModelError
from ..evaluation.gate import MIN_BLOCKS, compare_to_baselines
from ..forecaster.training_summary import TrainingSummary
from ..registry.versions import Version
from .agreement import with_edits, with_timing_of
from .areas import PlantArea

if TYPE_CHECKING:
    from ..evaluation.backtest import Backtester
    from ..forecaster.forecaster import Forecaster

TEST_PERIOD, SINCE_FIT = "its test period", "the records since the fit"


def stored_forecaster(area: PlantArea, version: Version) -> "Forecaster":
    from ..forecaster.storage import load_forecaster  # Numba is slow to import, and a first promotion needs none

    with area.registered.download(version) as folder:
        return load_forecaster(folder)


def edited_forecaster(area: PlantArea, version: Version) -> "Forecaster":
    """With the edits of the plant file that need no training."""
    forecaster = stored_forecaster(area, version)
    return forecaster.with_schema(with_edits(forecaster.schema, area.config))


def stored_summary(area: PlantArea, version: Version) -> TrainingSummary:
    with area.registered.download(version) as folder:
        return TrainingSummary.from_files(TrainingSummary.read_files(folder))


def was_given_all_controls(test_forecasts: pd.DataFrame) -> bool:
    """As those of format 1 were, whether or not the controls answer the plant."""
    return "controls_held" in test_forecasts and "no_plan" not in test_forecasts


@dataclass(frozen=True)
class GateDecision:
    version: int
    passed: bool
    reason: str
    period: str | None = None  # None: there was too little data to decide
    evidence: dict[str, Any] | None = None
    scored: pd.DataFrame | None = field(default=None, repr=False)

    def __bool__(self) -> bool:
        return self.passed

    @property
    def outcome(self) -> str:
        return "passed" if self.passed else "refused" if self.period else "waiting"

    def sentence(self, name: str) -> str:
        return f"{name} version {self.version} is {'the champion' if self.passed else 'not promoted'}: {self.reason}."


class PromotionGate:
    """Evaluates versions against one champion, or none. Records and models are read only when they are needed."""

    def __init__(
        self, area: PlantArea, champion: Version | None, read_records: Callable[[], pd.DataFrame] | None = None
    ) -> None:
        self.area, self.champion = area, champion
        self._opened: dict[int, Backtester] = {}
        self.records = cache(read_records or (lambda: read_source(area.config).values))

    def decide(self, version: Version, use_test_period: bool = True) -> GateDecision:
        """Against a champion, the records since the fit come first: only they test the model as refitted."""
        try:
            if self.champion is None:
                if use_test_period and (tested := self._on_test_period(version)).period:
                    return tested
                return self._since_fit(version)
            recent = self._since_fit(version)
            if recent.period or not use_test_period or not (tested := self._on_test_period(version)).period:
                return recent
        except DataError as error:
            fix = "To promote it without the gate, pass `force=True` and `reason=`."
            raise ModelError(f"{version} cannot be evaluated. {error} {fix}") from None
        return tested if tested.passed else replace(tested, reason=f"{tested.reason}; {recent.reason}")

    def record(self, decision: GateDecision) -> None:
        self.area.registered.set_tag("gate", f"{decision.outcome}: {decision.reason}", decision.version)
        self.area.registered.set_tag("gate_evidence", json.dumps(decision.evidence), decision.version)

    @cached_property
    def _incumbent(self) -> "Backtester | None":
        return self._open(self.champion) if self.champion else None

    def _open(self, version: Version) -> "Backtester":
        from ..evaluation.backtest import Backtester

        if version.number not in self._opened:
            self._opened[version.number] = Backtester(edited_forecaster(self.area, version), self.records())
        return self._opened[version.number]

    def _with_champion(self, scored: pd.DataFrame, version: Version) -> pd.DataFrame:
        """The champion reads the records by the rules of the version, so that a leak of its own cannot help it."""
        if not self._incumbent:
            return scored
        from ..evaluation.backtest import Backtester

        champion = self._incumbent.forecaster
        schema = with_timing_of(champion.schema, self._open(version).schema)
        incumbent = (
            self._incumbent
            if schema.model_dump() == champion.schema.model_dump()
            else Backtester(champion.with_schema(schema), self.records())
        )
        return incumbent.add_as_champion(scored, self._feedback(version))

    def _feedback(self, version: Version) -> set[str]:
        own = self._open(version)
        return set(own.schema.planned) - set(own.exogenous)

    def _on_test_period(self, version: Version) -> GateDecision:
        scored = stored_summary(self.area, version).test_forecasts
        if was_given_all_controls(scored) and self._feedback(version):
            scored = scored.assign(forecast=scored["controls_held"]).dropna(subset="forecast")
        if not len(scored := self._with_champion(scored, version)):
            return GateDecision(version.number, False, "the champion was fitted on all of its test period")
        return self._decision(version, scored, TEST_PERIOD)

    def _since_fit(self, version: Version) -> GateDecision:
        own = self._open(version)
        start = max(each.forecaster.fitted_until for each in (own, self._incumbent) if each)
        have = max(int(own.recorded[-1] - own.table.index.searchsorted(start)), 0)
        if (needed := MIN_BLOCKS * own.schema.steps - have) > 0 or not len(origins := own.origins_since(start)):
            reason = f"it needs {max(needed, 1):,} more records to be evaluated on those after {start}"
            return GateDecision(version.number, False, reason, evidence={"records_needed": max(needed, 1)})
        if not len(scored := self._with_champion(own.backtest(origins), version)):
            return GateDecision(version.number, False, f"the unit has not run since {start}")
        return self._decision(version, scored, SINCE_FIT)

    def _decision(self, version: Version, scored: pd.DataFrame, period: str) -> GateDecision:
        origins = scored["origin"]
        verdicts = compare_to_baselines(
            scored, pd.Timedelta((scored["time"] - origins).min()) or Grid(self.area.config.step, origins.min()).length
        )
        evidence = {
            "period": period,
            "origins": origins.nunique(),
            "from": origins.min().isoformat(),
            "to": origins.max().isoformat(),
            "champion": self.champion.number if self.champion else None,
            "relative_mae": {name: verdict.relative_mae for name, verdict in verdicts.items()},
        }
        failed = [verdict for verdict in verdicts.values() if not verdict.passed]
        reasons = dict.fromkeys(verdict.reason for verdict in failed or verdicts.values())
        undecided = bool(failed) and all(verdict.undecided for verdict in failed)
        reason = f"on {period}, {' and '.join(reasons)}"
        return GateDecision(version.number, not failed, reason, None if undecided else period, evidence, scored)
