"""The main job: from each area's records to its registered challenger."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prefect import flow, get_run_logger
from prefect.context import TagsContext
from prefect.runtime import flow_run
from prefect.states import Completed, Failed, State
from pydantic import BaseModel

from plantcast.config import Plant
from plantcast.data.table import AreaTable
from plantcast.models.budget import budget_breach
from plantcast.models.weights import count_weights
from plantcast.plant_file import load_plant
from plantcast.provenance import source_digest
from plantcast.registry.attempts import mark_delivered
from plantcast.registry.catalogue import tagged_scores
from plantcast.registry.recovery import close_abandoned
from plantcast.registry.runs import open_run
from plantcast.registry.store import Store
from plantcast.registry.tracking import log_settings
from plantcast.threads import use_one_core_per_job
from plantcast.training.allocator import return_freed_memory
from plantcast.training.fitting import needs_encoder
from plantcast.training.storage import fail_unfinished_trials

from . import stages
from .aftercare import after_training
from .compute import open_compute
from .failures import explain
from .preflight import check_stores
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
    run_id: str | None = None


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
    store = Store()
    for closed in close_abandoned(store, plant.plant):
        if study := closed.data.tags.get("optuna_study"):
            fail_unfinished_trials(study)
    with (
        open_compute() as compute,
        open_run(store, plant.plant, name if kind == "train" else f"{name} {kind}", tags) as run,
        TagsContext(),  # a task with tags asks the server for a slot before it starts
    ):
        log_settings(run, plant.area(name), until)
        get_run_logger().info("MLflow run %s", run.id)
        yield stages.Job(name, plant.model_name(name), plant.area(name), run, compute)


@flow(name="plantcast-train-area", flow_run_name="{name}", persist_result=False)
def train_area(plant_file: str, name: str, until: str | None = None, trials: int | None = None) -> Outcome:
    """The same call gives the same version, until `train` has delivered the outcomes of all areas."""
    with open_job(load_plant(Path(plant_file), trials), name, until) as job:
        table = stages.read(job, until)
        stages.validate(job, table)
        job.attempts.join(_inputs_digest(job))
        outcome = _registered_before(job) or _fit_and_register(job, table)
        if outcome.version:
            try:
                stages.report(job, table, outcome.version)
            except Exception as error:  # the model is registered, and `plantcast report` can be run later
                job.tell("report", f"failed: {explain(error)}")
        job.attempts.drop_checkpoints()
    return outcome.model_copy(update={"run_id": job.run.id})


def _inputs_digest(job: stages.Job) -> str:
    settings = job.area.model_dump_json(exclude={"source", "expectations"})  # paths, which may move
    return hashlib.sha256(repr([job.model_name, job.digest, settings, source_digest()]).encode()).hexdigest()[:24]


def _registered_before(job: stages.Job) -> Outcome | None:
    if (version := job.attempts.version) is None:
        return None
    job.run.log(tags={"model_version": version.version})
    job.tell("register", f"{job.model_name} version {version.version} was registered before the last command stopped")
    version = job.run.client.get_model_version(version.name, version.version)
    return Outcome(
        area=job.name,
        version=int(version.version),
        family=version.tags["family"],
        parameters=int(version.tags["parameters"]),
        scores=tagged_scores(version),
    )


def _fit_and_register(job: stages.Job, table: AreaTable) -> Outcome:
    dataset = stages.preprocess(job, table)
    pretrained = stages.pretrain(job, dataset) if needs_encoder(job.area) else None
    return_freed_memory(table.values.size)
    winner = stages.search(job, dataset, pretrained)
    tested, scores = stages.evaluate(job, dataset, winner)

    model = winner.trained.model
    outcome = Outcome(
        area=job.name, family=model.network.architecture.family, parameters=model.parameters, scores=scores
    )
    network = count_weights(model.network)
    if breach := budget_breach(network, model.parameters - network):
        outcome.note = f"not registered: {breach}"
        job.run.log(tags={"not_registered": breach})
        job.tell("register", outcome.note)
    else:
        return_freed_memory(table.values.size)
        model = stages.refit(job, dataset, winner, pretrained)
        return_freed_memory(table.values.size)
        outcome.version, outcome.parameters = stages.register(job, dataset, model, tested, scores), model.parameters
    return outcome


@flow(name="plantcast-train", persist_result=False)
def train(
    plant_file: str, areas: list[str] | None = None, until: str | None = None, trials: int | None = None
) -> State[list[Outcome]]:
    """Trains every area, or the given ones. One that fails does not stop the others, but fails the flow."""

    def train_one(name: str) -> Outcome:
        try:
            return train_area(plant_file, name, until, trials)
        except Exception as error:
            outcome = Outcome(area=name, error=explain(error))
            say(f"{name} failed: {outcome.error}", "red", error=True)
            return outcome

    plant = load_plant(Path(plant_file))
    check_stores(plant.plant)
    with open_compute() as compute:
        outcomes = compute.map_areas(train_one, areas or list(plant.areas))
    after_training(plant_file, outcomes)
    store = Store()
    for run_id in filter(None, (outcome.run_id for outcome in outcomes)):
        mark_delivered(store, run_id)
    if failed := [outcome.area for outcome in outcomes if outcome.error]:
        return Failed(message=f"These areas failed: {', '.join(failed)}", data=outcomes)
    return Completed(data=outcomes)
