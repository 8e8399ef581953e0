"""The main job: from each area's records to its registered challenger."""

from contextlib import AbstractContextManager, nullcontext

from prefect import flow
from prefect.states import Completed, Failed, State

from plantcast.app import training
from plantcast.app.areas import PlantArea, open_area, open_areas
from plantcast.app.training import Outcome
from plantcast.errors import ConfigError
from plantcast.utils.settings import Settings

from .reporting import emit, publish, version_link
from .runners import PrefectRunner


@flow(name="plantcast-train-area", flow_run_name="{name}", persist_result=False)
def train_area(
    plant_file: str, name: str, until: str | None = None, trials: int | None = None, registers: bool = True
) -> Outcome:
    with open_runner() as runner:
        return training.train_area(open_area(plant_file, name, trials), until, runner, registers)


@flow(name="plantcast-train", persist_result=False)
def train(
    plant_file: str,
    areas: list[str] | None = None,
    until: str | None = None,
    trials: int | None = None,
    registers: bool = True,
) -> State[list[Outcome]]:
    """Trains every area, or the given ones. One that fails does not stop the others, but fails the flow."""
    training.check_stores((chosen := open_areas(plant_file, areas))[0])
    with open_runner() as runner:
        outcomes = training.train_areas(
            chosen, lambda area: train_area(plant_file, area.name, until, trials, registers), runner, emit, registers
        )
    publish_outcomes(chosen, outcomes)
    if failed := [outcome.area for outcome in outcomes if outcome.error]:
        return Failed(message=f"These areas failed: {', '.join(failed)}", data=outcomes)
    return Completed(data=outcomes)


def publish_outcomes(areas: list[PlantArea], outcomes: list[Outcome]) -> None:
    rows = []
    for area, each in zip(areas, outcomes, strict=True):
        notes = " ".join(filter(None, [each.error, each.note, *each.maintenance])) or None
        scores = map(each.scores.get, ("test_relative_mae", "test_coverage"))
        rows.append([area.name, version_link(area, each.version), each.family, each.parameters, *scores, notes])
    publish("training", areas, ["Area", "Model", "Network", "Parameters", "Test error", "Coverage", "Notes"], rows)


def open_runner() -> AbstractContextManager[PrefectRunner]:
    """The heavy work is done on the Dask cluster at `PLANTCAST_DASK_ADDRESS`, or else in this process."""
    if not (address := Settings().dask_address):
        return nullcontext(PrefectRunner())
    try:
        from .cluster import open_cluster
    except ImportError:
        raise ConfigError("PLANTCAST_DASK_ADDRESS is set, but Dask is missing. Install the `dask` extra.") from None
    return open_cluster(address)
