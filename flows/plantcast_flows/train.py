"""The main job: from each area's records to its registered challenger."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prefect import flow, get_run_logger
from prefect.runtime import flow_run
from prefect.states import Completed, Failed, State
from pydantic import BaseModel

from plantcast.config import Plant
from plantcast.models.budget import budget_breach
from plantcast.models.weights import count_weights
from plantcast.plant_file import load_plant
from plantcast.registry.runs import open_run
from plantcast.registry.store import Store
from plantcast.registry.tracking import log_settings
from plantcast.training.fitting import needs_encoder
from plantcast.training.threads import use_one_core_per_job

from . import stages
from .failures import explain
from .terminal import say


class Outcome(BaseModel):
    """`error` is why the area failed; `note` is why a model that trained was not registered."""

    area: str
    version: int | None = None
    family: str | None = None
    parameters: int | None = None
    scores: dict[str, float] = {}
    note: str | None = None
    error: str | None = None


@contextmanager
def open_job(plant: Plant, name: str, until: str | None, kind: str = "train") -> Iterator[stages.Job]:
    """An MLflow run for one area, with its lineage. `kind` tells training runs from studies."""
    use_one_core_per_job()
    tags = {
        "job": kind,
        "area": name,
        "prefect_flow_run": str(flow_run.get_id()),
        "mlflow.source.name": "plantcast",
    }
    with open_run(Store(), plant.plant, name if kind == "train" else f"{name} {kind}", tags) as run:
        log_settings(run, plant.area(name), until)
        get_run_logger().info("MLflow run %s", run.id)
        yield stages.Job(name, plant.model_name(name), plant.area(name), run)


@flow(name="plantcast-train-area", flow_run_name="{name}", persist_result=False)
def train_area(plant_file: str, name: str, until: str | None = None, trials: int | None = None) -> Outcome:
    with open_job(load_plant(Path(plant_file), trials), name, until) as job:
        table = stages.read(job, until)
        stages.validate(job, table)
        dataset = stages.preprocess(job, table)
        pretrained = stages.pretrain(job, dataset) if needs_encoder(job.area) else None
        winner = stages.search(job, dataset, pretrained)
        tested, scores = stages.evaluate(job, dataset, winner)

        model = winner.trained.model
        outcome = Outcome(
            area=name, family=model.network.architecture.family, parameters=model.parameters, scores=scores
        )
        network = count_weights(model.network)
        if breach := budget_breach(network, model.parameters - network):
            outcome.note = f"not registered: {breach}"
            job.run.log(tags={"not_registered": breach})
            job.tell("register", outcome.note)
        else:
            model = stages.refit(job, dataset, winner, pretrained)
            outcome.version, outcome.parameters = (
                stages.register(job, dataset, model, tested, scores),
                model.parameters,
            )
        return outcome


@flow(name="plantcast-train", persist_result=False)
def train(
    plant_file: str, areas: list[str] | None = None, until: str | None = None, trials: int | None = None
) -> State[list[Outcome]]:
    """Trains every area, or the given ones. One that fails does not stop the others, but fails the flow."""
    outcomes = []
    for name in areas or load_plant(Path(plant_file)).areas:
        try:
            outcomes.append(train_area(plant_file, name, until, trials))
        except Exception as error:
            outcomes.append(Outcome(area=name, error=explain(error)))
            say(f"{name} failed: {outcomes[-1].error}", "red", error=True)
    if failed := [outcome.area for outcome in outcomes if outcome.error]:
        return Failed(message=f"These areas failed: {', '.join(failed)}", data=outcomes)
    return Completed(data=outcomes)
