"""The flows that schedules start. Each takes the plant file and, optionally, some of its areas.

Deployments that are stored in Prefect name this module and its functions.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from prefect import flow
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron
from prefect.states import Completed, Failed, State
from prefect.types.entrypoint import EntrypointType

from plantcast.app import monitoring
from plantcast.app.areas import Failure, PlantArea, for_each_area, open_areas
from plantcast.app.registered import scheduled_forecast
from plantcast.data.reading import wait_for_writers
from plantcast.data.sources import source_files
from plantcast.errors import TrainingError
from plantcast.forecaster.distribution import OFF_SPEC_BY_THEN
from plantcast.forecaster.forecaster import FORECAST_COLUMNS

from .area_lock import area_lock
from .environment import silence_libraries
from .reporting import emit, publish, slug, version_link
from .terminal import say

ALARM = "Alarm"  # the name of the state in which a monitoring run with an alarm completes
Rows = list[list[object]]
# A run that falls due while the last one is still going is dropped, so that no backlog builds up.
_ONE_AT_A_TIME = ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW)


@flow(name="plantcast-scheduled-train", persist_result=False)
def train(plant_file: str, areas: list[str] | None = None) -> State:
    """Trains the areas when no other run of them is going."""
    with ExitStack() as locks:
        # One order for all, so that two runs cannot block each other.
        for area in sorted(open_areas(plant_file, areas), key=lambda area: area.name):
            locks.enter_context(area_lock(area.model_name))
            wait_for_writers(source_files(area.config))
        return Completed() if _train(plant_file, areas) else Failed(message="Training failed; see its subflow.")


@flow(name="plantcast-forecast", persist_result=False)
def forecast(plant_file: str, areas: list[str] | None = None) -> State:
    """Forecasts with each champion from the latest record, and keeps the forecast for monitoring."""

    def forecast_area(area: PlantArea) -> Rows:
        if not (result := scheduled_forecast(area)):
            return []
        link, table = version_link(area, result[0]), result[1]
        last = table.tail(table["tag"].nunique()).reindex(columns=columns).astype(object).fillna("")
        return [[link, *row] for row in last.itertuples(index=False)]

    columns, labels = (
        [*FORECAST_COLUMNS, OFF_SPEC_BY_THEN],
        {"time": "End of horizon", OFF_SPEC_BY_THEN: "Chance of going off spec"},
    )
    headers = [labels.get(name, name.capitalize()) for name in columns]
    return _run_and_publish("forecast", open_areas(plant_file, areas), headers, forecast_area)


@flow(name="plantcast-monitor", persist_result=False)
def monitor(plant_file: str, areas: list[str] | None = None, at: str | None = None) -> State:
    """Checks each champion and its records. With `at` it only looks back: no event, retraining or promotion follows."""
    alarms: list[str] = []

    def retrain(area: PlantArea) -> None:
        if not _train(plant_file, [area.name]):
            raise TrainingError("The retraining that its alarm started has failed.")

    def monitor_area(area: PlantArea) -> Rows:
        if not (health := monitoring.monitor(area, at, emit, retrain)):
            return []
        alarms.extend(f"{area.name} {check}" for check in health.alarms)
        return [[version_link(area, health.version), check.name, check.state, check.message] for check in health.checks]

    state = _run_and_publish(
        "monitoring", open_areas(plant_file, areas), ["Check", "State", "Finding"], monitor_area, not at
    )
    return Completed(name=ALARM, message=", ".join(alarms)) if alarms and state.is_completed() else state


def _train(plant_file: str, areas: list[str] | None) -> bool:
    from .train import train as train_flow  # forecasts and checks need none of its slow imports

    silence_libraries()
    return train_flow(plant_file, areas, return_state=True).is_completed()


def _run_and_publish(
    job: str, areas: list[PlantArea], headers: Sequence[str], work: Callable[[PlantArea], Rows], live: bool = True
) -> State:
    """`work` gives no rows for an area with no champion. Unless `live`, no event or artifact is left."""

    def locked(area: PlantArea) -> Rows:
        with area_lock(area.model_name):
            if not (rows := work(area)):
                say(f"{area.name} has no champion yet. Run `plantcast train`, then `plantcast promote`.", "yellow")
        return rows or [["no champion"]]

    table: Rows = []
    failures = []
    for area, result in zip(areas, for_each_area(locked, areas).values(), strict=True):
        if isinstance(result, Failure):
            failures.append(f"{area.name} failed: {result.message}")
            if live:
                emit(f"{job}.failed", area, {"message": result.message})
            result = [[f"failed: {result.message}"]]
        table += [[area.name, *row] for row in result]
    if live:
        publish(job, areas, ["Area", "Model", *headers], table)
    return Failed(message=" ".join(failures)) if failures else Completed()


def deployments(areas: list[PlantArea]) -> list[RunnerDeployment]:
    """The plant file's schedules, one for each area and job."""
    flows: dict[str, Any] = {"train": train, "forecast": forecast, "monitor": monitor}
    return [
        flows[job].to_deployment(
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
