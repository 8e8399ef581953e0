"""The flows that schedules start. Each takes the plant file and, optionally, some of its areas."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from prefect import flow, get_run_logger
from prefect.states import Completed, Failed, State

from plantcast.api import AreaModel
from plantcast.config import Plant
from plantcast.data.reading import wait_for_writers
from plantcast.data.sources import source_files
from plantcast.data.writing import check_output, write_csv
from plantcast.errors import TrainingError
from plantcast.plant_file import load_plant
from plantcast.registry.health import check_health, claim_retraining
from plantcast.registry.kept_forecasts import keep_forecast
from plantcast.registry.store import Store
from plantcast.registry.versions import CHAMPION, aliases
from plantcast.threads import use_one_core_per_job

from .aftercare import tend
from .environment import silence_libraries
from .events import emit
from .failures import explain
from .summaries import publish, version_link
from .terminal import say
from .turns import turn_of

ALARM = "Alarm"  # the name of the state in which a monitoring run with an alarm completes
Rows = list[list[object]]
_STYLES = {"ok": "", "waiting": "dim", "alarm": "red"}


@flow(name="plantcast-scheduled-train", persist_result=False)
def train(plant_file: str, areas: list[str] | None = None) -> State:
    """Trains the areas when no other run of them is going."""
    plant = load_plant(Path(plant_file))
    with ExitStack() as turns:
        for area in sorted(set(areas or plant.areas)):  # one order for all, so that two runs cannot block each other
            turns.enter_context(turn_of(plant.model_name(area)))
            wait_for_writers(source_files(plant.area(area)))
        return Completed() if _train(plant_file, areas) else Failed(message="Training failed; see its subflow.")


@flow(name="plantcast-forecast", persist_result=False)
def forecast(plant_file: str, areas: list[str] | None = None) -> State:
    """Forecasts with each champion from the latest record, and keeps the forecast for monitoring."""

    def forecast_area(store: Store, plant: Plant, name: str) -> Rows:
        area, folder = plant.area(name), Path(plant_file).absolute().parent
        plan, out = (path and folder / path.expanduser() for path in (area.schedule.plan, area.schedule.out))
        if out:
            check_output(out, [Path(plant_file), plan, *(each.source for each in plant.areas.values())])
        model = AreaModel(plant, name, store=store)
        wait_for_writers(source_files(area) + ([plan] if plan else []))
        version, (table, notes) = model.version, model.forecast(plan)
        keep_forecast(store, plant.plant, name, int(version.version), table)
        if out:
            write_csv(table, out)
        for note in notes:
            get_run_logger().warning("%s: %s", name, note)
        say(f"{name}: kept the forecast of version {version.version} from {table['origin'].iloc[0]}")
        link = version_link(store, version.name, int(version.version))
        return [[name, link, *row] for row in table.tail(table["tag"].nunique()).itertuples(index=False)]

    headers = ["Origin", "End of horizon", "Tag", "Forecast", "Lower", "Upper"]
    return _for_each_champion("forecast", plant_file, areas, headers, forecast_area)


@flow(name="plantcast-monitor", persist_result=False)
def monitor(plant_file: str, areas: list[str] | None = None, at: str | None = None) -> State:
    """Checks each champion and its records. With `at` it only looks back: no event, retraining or promotion follows."""
    alarmed = []

    def monitor_area(store: Store, plant: Plant, name: str) -> Rows:
        wait_for_writers(source_files(plant.area(name)))
        health = check_health(store, plant, name, at)
        say(f"{name}: version {health.version}, scored on {health.scored}")
        for check in health.checks:
            say(f"  {check.name:<9} {check.state:<8} {check.message}", _STYLES[check.state])
            if check.state == "alarm":
                alarmed.append(f"{name} {check.name}")
                get_run_logger().warning("%s %s: %s", name, check.name, check.message)
                if not at:
                    emit(f"alarm.{check.name}", plant, name, {"version": health.version, **check._asdict()})
        if not at:
            emit("monitored", plant, name, health.model_dump(exclude={"checks"}))
            if claim_retraining(store, plant, name, health):
                emit("retraining", plant, name, {"alarms": health.alarms})
                if not _train(plant_file, [name]):
                    raise TrainingError("The retraining that its alarm started has failed.")
            else:
                tend(store, plant, name)  # new records may let a waiting challenger be judged
        link = version_link(store, plant.model_name(name), health.version)
        return [[name, link, check.name, check.state, check.message] for check in health.checks]

    headers = ["Check", "State", "Finding"]
    # New records may let a first champion be judged.
    state = _for_each_champion(
        "monitoring", plant_file, areas, headers, monitor_area, live=not at, without_champion=None if at else tend
    )
    return Completed(name=ALARM, message=", ".join(alarmed)) if alarmed and state.is_completed() else state


def _train(plant_file: str, areas: list[str] | None) -> bool:
    from .train import train as train_flow  # forecasts and checks need none of its slow imports

    silence_libraries()
    return train_flow(plant_file, areas, return_state=True).is_completed()


def _for_each_champion(
    job: str,
    plant_file: str,
    areas: list[str] | None,
    headers: Sequence[str],
    work: Callable[[Store, Plant, str], Rows],
    live: bool = True,
    without_champion: Callable[[Store, Plant, str], object] | None = None,
) -> State:
    """An area that fails does not stop the others, but fails the flow. Unless `live`, it leaves no trace.

    An area that has no champion, even after `without_champion`, is passed over.
    """
    use_one_core_per_job()
    plant, store = load_plant(Path(plant_file)), Store()
    rows: Rows = []
    failures = []
    for name in areas or plant.areas:
        try:
            with turn_of(plant.model_name(name)):
                known = aliases(store, plant.model_name(name))
                if without_champion and CHAMPION not in known:
                    without_champion(store, plant, name)
                    known = aliases(store, plant.model_name(name))
                if CHAMPION in known:
                    rows += work(store, plant, name)
                else:
                    say(f"{name} has no champion yet. Run `plantcast train`, then `plantcast promote`.", "yellow")
                    rows.append([name, "no champion"])
        except Exception as error:
            failures.append(f"{name} failed: {(cause := explain(error))}")
            say(failures[-1], "red", error=True)
            if live:
                emit(f"{job}.failed", plant, name, {"message": cause})
            rows.append([name, f"failed: {cause}"])
    if live:
        publish(job, plant, ["Area", "Model", *headers], rows)
    return Failed(message=" ".join(failures)) if failures else Completed()
