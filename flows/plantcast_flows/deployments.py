"""The plant file's schedules as Prefect deployments, one for each area and job."""

from pathlib import Path

from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from plantcast.config import Plant

from . import unattended
from .summaries import slug

# A run that falls due while the last one is still going is dropped, so that no backlog builds up.
_ONE_AT_A_TIME = ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW)


def deployments(plant_file: Path, plant: Plant) -> list[RunnerDeployment]:
    return [
        getattr(unattended, job).to_deployment(
            name=slug(plant.model_name(name)),
            schedule=Cron(cron, timezone=area.timezone or "UTC", slug="plant-file"),
            parameters={"plant_file": str(plant_file.absolute()), "areas": [name]},
            concurrency_limit=_ONE_AT_A_TIME,
            paused=False,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        for name, area in plant.areas.items()
        for job, cron in area.schedule.crons().items()
    ]
