"""Using a registered version: opening it as a model, and making its scheduled forecast."""

import io
import logging
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from ..data.reading import wait_for_writers
from ..data.sources import source_files
from ..data.validation.suites import ValidationReport
from ..data.writing import write_csv
from ..errors import PlantcastError
from ..forecaster.training_summary import RunRecord, TrainingSummary
from ..registry.forecast_log import ForecastLog
from ..registry.runs import child_runs, find_runs, read_artifact
from ..registry.versions import CHAMPION, Version
from ..utils.files import user_path
from .agreement import SETTINGS_TAG
from .areas import PlantArea
from .gate import PromotionGate, stored_forecaster, stored_summary
from .model import Model, Registration

if TYPE_CHECKING:
    from ..report.page import GateReport

_OUTLOOKS = {"passed": "would promote it", "refused": "would refuse it", "waiting": "cannot evaluate it yet"}
logger = logging.getLogger(__name__)


def open_version(area: PlantArea, which: str | int = CHAMPION) -> Model:
    version = area.registered.find(which)
    registration = Registration(
        version.name, version.number, version.tags.get(SETTINGS_TAG), partial(_gate_report, area, version.number)
    )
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


def _gate_report(area: PlantArea, number: int, read_records: Callable[[], pd.DataFrame]) -> "GateReport":
    """What the gate would say now. It moves no alias and records no verdict."""
    from ..report.page import GateReport  # Matplotlib is slow to import

    version, known = area.registered.find(number), area.registered.aliases()
    aliases = [alias for alias, each in sorted(known.items()) if each == number]
    recorded, champion = version.tags.get("gate"), known.get(CHAMPION)
    if champion == number:
        how = f"The gate recorded “{recorded}”" if recorded else "It was set by hand"
        return GateReport(f"It is the champion. {how}.", aliases)
    current = area.registered.find(champion) if champion else None
    try:
        decision = PromotionGate(area, current, read_records).decide(version)
        scored = decision.scored if decision.scored is not None and "champion" in decision.scored else None
        theirs = stored_summary(area, current).test_forecasts if current and scored is None else None
    except PlantcastError as error:
        return GateReport(str(error), aliases)
    earlier = f" Its last recorded verdict is “{recorded}”." if recorded and decision.reason not in recorded else ""
    verdict = f"The promotion gate {_OUTLOOKS[decision.outcome]}: {decision.reason}.{earlier}"
    return GateReport(verdict, aliases, champion, scored, theirs)


def scheduled_forecast(area: PlantArea) -> tuple[int, pd.DataFrame] | None:
    """The champion's version and forecast, which is logged for monitoring. None if there is no champion."""
    if (version := area.registered.aliases().get(CHAMPION)) is None:
        return None
    schedule = area.config.schedule
    plan, out = (path and area.plant_file.parent / user_path(path) for path in (schedule.plan, schedule.out))
    area.check_outputs([out], [plan])
    model = open_version(area, version)
    wait_for_writers(source_files(area.config) + ([plan] if plan else []))
    table, notes = model.forecast(plan, hold=schedule.hold, extrapolate=schedule.extrapolate)
    ForecastLog(area.store(), area.plant.plant, area.name).write(version, table)
    if out:
        write_csv(table, out)
    for note in notes:
        logger.warning("%s: %s", area.name, note)
    logger.info("%s: kept the forecast of version %d from %s", area.name, version, table["origin"].iloc[0])
    return version, table
