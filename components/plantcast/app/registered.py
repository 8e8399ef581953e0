"""Opening a registered version as a model."""

import io
from collections.abc import Callable
from functools import partial

import pandas as pd

from ..data.validation.findings import ValidationReport
from ..errors import PlantcastError
from ..forecaster.training_summary import RunRecord, TrainingSummary
from ..registry.runs import child_runs, find_runs, read_artifact
from ..registry.versions import CHAMPION, Version
from ..report.data import GateReport
from .areas import PlantArea
from .gate import PromotionGate, stored_forecaster, stored_summary
from .model import Model, Registration

_OUTLOOKS = {"passed": "would promote it", "refused": "would refuse it", "waiting": "cannot judge it yet"}


def open_version(area: PlantArea, which: str | int = CHAMPION) -> Model:
    version = area.registered.find(which)
    registration = Registration(version.name, version.number, partial(_gate_report, area, version.number))
    return Model(stored_forecaster(area, version), partial(_summary, area, version), area.config, None, registration)


def _summary(area: PlantArea, version: Version) -> TrainingSummary:
    """A model of format 1 has most of its summary only in its run, unless that was deleted."""
    summary, store, plant = stored_summary(area, version), area.store(), area.plant.plant
    for run in [] if summary.params else find_runs(store, plant, f"run_id = '{version.run_id}'"):
        summary.update(RunRecord(params=run.record.params, metrics=run.record.metrics))
        summary.trials = [child.record for child in child_runs(store, plant, run.id)]
        findings, counts = (read_artifact(store, run.id, path) for path in ("validation/report.json", "cleaning.csv"))
        if findings and counts:
            summary.findings = ValidationReport.model_validate_json(findings).lines()
            table = pd.read_csv(io.BytesIO(counts), converters={"tag": lambda tag: tag.removeprefix("'")})
            summary.cleaning = table.to_dict("records")
    return summary


def _gate_report(area: PlantArea, number: int, read_records: Callable[[], pd.DataFrame]) -> GateReport:
    """What the gate would say now. It moves no alias and records no verdict."""
    version, known = area.registered.find(number), area.registered.aliases()
    aliases = [alias for alias, each in sorted(known.items()) if each == number]
    recorded, champion = version.tags.get("gate"), known.get(CHAMPION)
    if champion == number:
        how = f"The gate recorded “{recorded}”" if recorded else "It was set by hand"
        return GateReport(f"It is the champion. {how}.", aliases)
    rival = area.registered.find(champion) if champion else None
    try:
        decision = PromotionGate(area, rival, read_records).decide(version)
        scored = decision.scored if decision.scored is not None and "champion" in decision.scored else None
        theirs = stored_summary(area, rival).test_forecasts if rival and scored is None else None
    except PlantcastError as error:
        return GateReport(str(error), aliases)
    earlier = f" Its last recorded verdict is “{recorded}”." if recorded and decision.reason not in recorded else ""
    verdict = f"The promotion gate {_OUTLOOKS[decision.outcome]}: {decision.reason}.{earlier}"
    return GateReport(verdict, aliases, champion, scored, theirs)
