"""Running the monitoring checks on an area's champion, and acting on the result."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime

import pandas as pd
from pydantic import BaseModel

from ..data.reading import parse_time, wait_for_writers
from ..data.sources import read_source, source_files
from ..evaluation import monitoring
from ..evaluation.backtest import Backtester
from ..evaluation.monitoring import DATA_CHECKS, MODEL_CHECKS, Check
from ..registry.aliases import alias_lock
from ..registry.forecast_log import ForecastLog
from ..registry.versions import CHAMPION
from .agreement import SETTINGS_TAG, find_edits
from .areas import Notify, PlantArea
from .gate import edited_forecaster, stored_summary, was_given_all_controls
from .maintenance import promote_and_prune
from .status import HEALTH_TAG

_RETRAINED_TAG = "retraining_asked_at_record"

logger = logging.getLogger(__name__)


class Health(BaseModel):
    version: int
    checked: str
    latest_record: str
    scored: str  # which forecasts the error and the coverage are of
    alarms: list[str]
    checks: list[Check]


def monitor(area: PlantArea, at: str | None, notify: Notify, retrain: Callable[[PlantArea], None]) -> Health | None:
    """None if there is no champion. With `at` it only looks back: no event, retraining or promotion follows."""
    if not at and CHAMPION not in area.registered.aliases():
        promote_and_prune(area, notify)  # new records may let a first challenger be evaluated
    if CHAMPION not in area.registered.aliases():
        return None
    wait_for_writers(source_files(area.config))
    health = check_health(area, at)
    logger.info("%s: version %d, scored on %s", area.name, health.version, health.scored)
    for check in health.checks:
        logger.log(
            logging.WARNING if check.state == "alarm" else logging.INFO, "%s %-9s %-8s %s", area.name, *check[:3]
        )
        if check.state == "alarm" and not at:
            notify(f"alarm.{check.name}", area, {"version": health.version, **check._asdict()})
    if not at:
        notify("monitored", area, health.model_dump(exclude={"checks"}))
        if claim_retraining(area, health):
            notify("retraining", area, {"alarms": health.alarms})
            retrain(area)
        else:
            promote_and_prune(area, notify)
    return health


def check_health(area: PlantArea, at: str | None = None) -> Health:
    """With `at`, as it would have looked at that time; such a result is not stored."""
    version, settings = area.registered.find(CHAMPION), area.config.monitoring
    forecaster, records = edited_forecaster(area, version), read_source(area.config).values
    grid = forecaster.schema.grid
    now = pd.Timestamp.now(grid.point.tz)
    if at:
        now = grid.align(parse_time(at, area.config.reading), "`at=`")
        records = records[grid.align(records.index, "the records") <= now]
    backtester = Backtester(forecaster, records)
    edits = find_edits(forecaster.schema, area.config, version.tags.get(SETTINGS_TAG))
    for note in backtester.notes + [edits.sentence()] * bool(edits.keys):
        logger.warning("%s: %s", area.name, note)

    start, scored, described = monitoring.window_start(backtester, settings), None, "no forecasts"
    # A soft sensor's kept estimates would seldom fall on a sample's time.
    log, horizon = ForecastLog(area.store(), area.plant.plant, area.name), forecaster.schema.horizon
    logged = log.read(version.number, start, backtester.latest) if horizon else None
    if logged is not None:
        scored, described = backtester.outcomes.score(logged), f"{logged['origin'].nunique()} kept forecasts"
    elif len(origins := backtester.origins_since(start)):
        scored, described = (
            backtester.backtest(origins),
            f"a backtest from {len(origins)} origins" + ", as no forecast is kept" * bool(horizon),
        )
    tested = stored_summary(area, version).test_forecasts
    # Errors are compared with those of test forecasts that were given as much.
    if logged is not None and not area.config.schedule.plan:
        source = "controls_held" if area.config.schedule.hold or was_given_all_controls(tested) else "no_plan"
    elif was_given_all_controls(tested) and len(backtester.exogenous) < len(backtester.schema.planned):
        source = "controls_held"
    else:
        source = "forecast"
    tested = tested.assign(forecast=tested.get(source, tested["forecast"]))
    checks = [
        *monitoring.check_forecasts(scored, tested, forecaster.level, settings),
        monitoring.check_drift(backtester, settings),
        monitoring.check_stale(backtester, now, settings),
        monitoring.check_frozen(backtester),
        *monitoring.check_off_spec(backtester, settings),
    ]
    health = Health(
        version=version.number,
        checked=datetime.now(UTC).isoformat(timespec="seconds"),
        latest_record=backtester.latest.isoformat(),
        scored=described,
        alarms=[check.name for check in checks if check.state == "alarm"],
        checks=checks,
    )
    if not at:
        with alias_lock(area.registered):  # which also notices a champion set by hand, so that retention spares it
            area.registered.set_tag(HEALTH_TAG, health.model_dump_json(exclude={"checks"}))
    return health


def claim_retraining(area: PlantArea, health: Health) -> bool:
    """Whether to retrain now: the model is at fault, the data is not, and a horizon has passed since the last try."""
    model, alarms = area.registered, set(health.alarms)
    if not area.config.monitoring.retrain or not alarms & set(MODEL_CHECKS) or alarms & set(DATA_CHECKS):
        return False
    tries = [version.fitted_until for version in model.versions().values()]
    tries.append(pd.to_datetime(model.tags().get(_RETRAINED_TAG), utc=True))
    since = pd.to_datetime(health.latest_record, utc=True) - area.horizon_length
    if any(time is not None and time > since for time in tries):
        return False
    model.set_tag(_RETRAINED_TAG, health.latest_record)
    return True
