"""Running the monitoring checks on an area's champion, and keeping the result on its registered model."""

from datetime import UTC, datetime

import pandas as pd
from pydantic import BaseModel

from ..config import Plant
from ..data.layout import read_options
from ..data.reading import parse_time
from ..data.sources import read_source
from ..evaluation import monitoring
from ..evaluation.hindsight import Hindsight
from ..evaluation.monitoring import DATA_CHECKS, MODEL_CHECKS, Check
from .catalogue import all_versions, fitted_until, model_tags
from .kept_forecasts import kept_forecasts
from .moves import exclusively
from .promotion import horizon_length
from .status import HEALTH_TAG
from .store import Store
from .versions import CHAMPION, find_version, open_forecaster, stored_test_forecasts

_RETRAINED_TAG = "retraining_asked_at_record"


class Health(BaseModel):
    version: int
    checked: str
    latest_record: str
    scored: str  # which forecasts the error and the coverage are of
    alarms: list[str]
    checks: list[Check]


def check_health(store: Store, plant: Plant, area_name: str, at: str | None = None) -> Health:
    """With `at`, as it would have looked at that time; such a result is not kept."""
    area, name = plant.area(area_name), plant.model_name(area_name)
    version, settings = find_version(store, name, CHAMPION), area.monitoring
    forecaster, records = open_forecaster(store, version), read_source(area).values
    grid = forecaster.layout.grid
    now = pd.Timestamp.now(grid.point.tz)
    if at:
        now = grid.align(parse_time(at, read_options(area)), "--at")
        records = records[grid.align(records.index, "the records") <= now]
    present = Hindsight(forecaster, records)

    start, number = monitoring.window_start(present, settings), int(version.version)
    forecasts = kept_forecasts(store, plant.plant, area_name, number, start, present.latest)
    scored = "no forecasts" if forecasts is None else f"{forecasts['origin'].nunique()} kept forecasts"
    if forecasts is None and len(origins := present.origins_since(start)):
        forecasts, scored = present.backtest(origins), f"a backtest from {len(origins)} origins, as no forecast is kept"
    judged = None if forecasts is None else present.with_outcomes(forecasts)
    checks = [
        *monitoring.check_forecasts(
            judged, stored_test_forecasts(store, version), forecaster.intervals.level, settings
        ),
        monitoring.check_drift(present, settings),
        monitoring.check_stale(present, now, settings),
        monitoring.check_frozen(present),
    ]
    health = Health(
        version=number,
        checked=datetime.now(UTC).isoformat(timespec="seconds"),
        latest_record=present.latest.isoformat(),
        scored=scored,
        alarms=[check.name for check in checks if check.state == "alarm"],
        checks=checks,
    )
    if not at:
        with exclusively(store, name):  # which also notices a champion set by hand, so retention spares it
            store.client.set_registered_model_tag(name, HEALTH_TAG, health.model_dump_json(exclude={"checks"}))
    return health


def claim_retraining(store: Store, plant: Plant, area_name: str, health: Health) -> bool:
    """Whether to retrain now: the model is at fault, the data is not, and a horizon has passed since the last try."""
    area, name, alarms = plant.area(area_name), plant.model_name(area_name), set(health.alarms)
    if not area.monitoring.retrain or not alarms & set(MODEL_CHECKS) or alarms & set(DATA_CHECKS):
        return False
    tries = [fitted_until(version) for version in all_versions(store, name).values()]
    tries.append(pd.to_datetime(model_tags(store, name).get(_RETRAINED_TAG), utc=True))
    since = pd.to_datetime(health.latest_record, utc=True) - horizon_length(area)
    if any(time is not None and time > since for time in tries):
        return False
    store.client.set_registered_model_tag(name, _RETRAINED_TAG, health.latest_record)
    return True
