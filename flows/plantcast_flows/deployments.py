"""The plant file's schedules as Prefect deployments, one for each area and job."""

from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from plantcast.app.areas import PlantArea

from . import unattended
from .artifacts import slug

# A run that falls due while the last one is still going is dropped, so that no backlog builds up.
_ONE_AT_A_TIME = ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW)


def deployments(areas: list[PlantArea]) -> list[RunnerDeployment]:
    return [
        getattr(unattended, job).to_deployment(
            name=slug(area.model_name),
            schedule=Cron(cron, timezone=area.config.timezone or "UTC", slug="plant-file"),
            parameters={"plant_file": str(area.plant_file), "areas": [area.name]},
            concurrency_limit=_ONE_AT_A_TIME,
            paused=False,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        for area in areas
        for job, cron in area.config.schedule.crons().items()
    ]
