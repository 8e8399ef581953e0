"""An area's scheduled forecast."""

import logging

import pandas as pd

from ..data.reading import wait_for_writers
from ..data.sources import source_files
from ..data.writing import write_csv
from ..registry.forecast_log import ForecastLog
from ..registry.versions import CHAMPION
from .areas import PlantArea
from .registered import open_version

logger = logging.getLogger(__name__)


def scheduled_forecast(area: PlantArea) -> tuple[int, pd.DataFrame] | None:
    """The champion's version and forecast, which is logged for monitoring. None if there is no champion."""
    if (version := area.registered.aliases().get(CHAMPION)) is None:
        return None
    schedule = area.config.schedule
    plan, out = (path and area.plant_file.parent / path.expanduser() for path in (schedule.plan, schedule.out))
    area.check_outputs([out], [plan])
    model = open_version(area, version)
    wait_for_writers(source_files(area.config) + ([plan] if plan else []))
    table, notes = model.forecast(plan)
    ForecastLog(area.store(), area.plant.plant, area.name).write(version, table)
    if out:
        write_csv(table, out)
    for note in notes:
        logger.warning("%s: %s", area.name, note)
    logger.info("%s: kept the forecast of version %d from %s", area.name, version, table["origin"].iloc[0])
    return version, table
