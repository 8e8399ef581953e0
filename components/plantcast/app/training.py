"""Training with the stores: an MLflow run for each area, resuming, registration and the report."""

import hashlib
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import optuna
from pydantic import BaseModel

from ..data.table import AreaTable
from ..forecaster.context import ForecastContext
from ..forecaster.forecaster import Forecaster
from ..forecaster.point_model import outside_budget
from ..forecaster.records import resolve_origin
from ..forecaster.training_summary import RunRecord
from ..provenance import source_digest
from ..registry.resume import ResumeState, mark_delivered
from ..registry.runs import Run, close_abandoned, open_run, write_artifact
from ..registry.versions import Version
from ..training import pipeline
from ..training.pipeline import Job, Runner
from ..training.preprocessing import split_table
from ..training.search import BestTrial, open_study
from ..training.study_storage import discard_study, fail_unfinished_trials, study_storage
from ..training.tracker import Tracker
from ..utils.failures import explain
from ..utils.settings import Settings, check_free_space, home
from .agreement import SETTINGS_TAG, settings_digests
from .areas import Failure, Notify, PlantArea, for_each_area
from .maintenance import promote_and_prune
from .ownership import OWNER_TAG
from .registered import open_version
from .registration import add_version, run_tags, version_scores
from .tracking import MlflowTracker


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
    maintenance: list[str] = []  # notes on promotion and retention


def check_stores(area: PlantArea) -> None:
    check_free_space()
    area.store().check_artifacts(area.plant.plant)
    if Settings().optuna_url:
        study_storage()


def check_area(area: PlantArea, until: str | None) -> tuple[AreaTable, list[str]]:
    """The checks that precede training, and their findings."""
    job = Job(area.config, Tracker(show=lambda line: None))
    dataset = split_table(table := pipeline.read_and_validate(job, until), area.config)
    return table, [*dataset.findings, *(job.tracker.summary.findings or ())]


def train_areas(
    areas: Sequence[PlantArea],
    train_one: Callable[[PlantArea], Outcome],
    runner: Runner,
    notify: Notify,
    registers: bool = True,
) -> list[Outcome]:
    """`train_one` calls `train_area`, perhaps as a subflow."""
    results = for_each_area(train_one, areas, runner.map)
    outcomes = [
        Outcome(area=name, error=each.message) if isinstance(each, Failure) else each for name, each in results.items()
    ]
    for area, outcome in zip(areas, outcomes, strict=True):
        outcome.maintenance = [] if outcome.error or not registers else promote_and_prune(area, notify)
    for run_id in filter(None, (outcome.run_id for outcome in outcomes)):
        mark_delivered(areas[0].store(), run_id)
    return outcomes


@contextmanager
def open_job(area: PlantArea, runner: Runner, kind: str = "train") -> Iterator[tuple[Job, MlflowTracker]]:
    """A job with an MLflow run. `kind` tells the runs that register from the others."""
    store, plant = area.store(), area.plant.plant
    for closed in close_abandoned(store, plant):
        if study := closed.data.tags.get("optuna_study"):
            fail_unfinished_trials(study)
    name = area.name if kind == "train" else f"{area.name} {kind}"
    with open_run(store, plant, name, run_tags(area.name, kind) | runner.tags()) as run:
        logging.getLogger(__name__).debug("MLflow run %s", run.id)
        tracker = MlflowTracker(area.name, run, area.config)
        yield Job(area.config, tracker, runner, home() / "cache" / area.model_name), tracker


def train_area(area: PlantArea, until: str | None, runner: Runner, registers: bool = True) -> Outcome:
    """The same call gives the same version, until `train_areas` has delivered the outcomes of all areas."""
    if registers:
        area.registered.aliases()  # a model that belongs to another plant file is refused before any work
    with open_job(area, runner, "train" if registers else "experiment") as (job, tracker):
        table, run = pipeline.read_and_validate(job, until), tracker.run
        settings = area.config.model_dump_json(exclude={"source", "expectations"})  # paths, which may move
        inputs = repr([area.model_name, job.data_digest, settings, source_digest(), registers])
        resume = ResumeState(run, area.plant.plant, hashlib.sha256(inputs.encode()).hexdigest()[:24])
        if resume.version:
            version: Version | None = area.registered.find(resume.version.number)
            run.log(RunRecord(tags={"model_version": resume.version.number}))
            tracker.progress("register", f"{version} was registered before the last command stopped")
        else:
            job.checkpoints, tracker.logged_trials = resume, resume.logged_trials
            job.open_study = lambda: _open_study(area, run, resume)
            result = pipeline.train(job, table, lambda best: _is_registered(best, tracker, registers))
            version = runner.step(register, job, area, run, result.forecaster) if result.forecaster else None
        if version:
            try:
                runner.step(report, job, area, table, version.number)
            except Exception as error:  # the model is registered, and `plantcast report` can be run later
                tracker.progress("report", f"failed: {explain(error)}")
        resume.delete_checkpoints()
    if version:
        network: dict[str, Any] = {key: version.tags[key] for key in ("family", "parameters")}
        return Outcome(area=area.name, run_id=run.id, version=version.number, scores=version.scores, **network)
    summary = tracker.summary
    network = {"family": summary.params["family"], "parameters": summary.metrics["parameters"]}
    note = f"not registered: {summary.tags['not_registered']}"
    return Outcome(area=area.name, run_id=run.id, note=note, scores=version_scores(summary), **network)


def register(job: Job, area: PlantArea, run: Run, forecaster: Forecaster) -> Version:
    version = add_version(
        area.registered, run, forecaster, job.tracker.summary, {SETTINGS_TAG: settings_digests(area.config)}
    )
    area.registered.set_tag(OWNER_TAG, str(area.plant_file))
    job.tracker.progress("register", f"{version} is the challenger, refitted up to {forecaster.fitted_until}")
    return version


def report(job: Job, area: PlantArea, table: AreaTable, number: int) -> None:
    model, version = open_version(area, number), area.registered.find(number)
    history = table.values.loc[: resolve_origin(model.schema, table.values)]
    page = model.report_from(ForecastContext(model.forecaster, history))
    write_artifact(area.store(), version.run_id, "report.html", lambda file: file.write_text(page, "utf-8"))
    job.tracker.progress("report", "report.html is among the run's artifacts")


def _open_study(area: PlantArea, run: Run, resume: ResumeState) -> optuna.Study:
    run.log(RunRecord(tags={"optuna_study": (name := f"{area.model_name}-{resume.first}")}))
    if resume.resumed:
        discard_study(name)  # asking again from the start, with the saved results, restores the sampler's state
    return open_study(area.config, name, study_storage())


def _is_registered(best: BestTrial, tracker: Tracker, registers: bool) -> bool:
    if violation := outside_budget(best.trained.variants) if registers else "as asked":
        tracker.log(RunRecord(tags={"not_registered": violation}))
        tracker.progress("register", f"not registered: {violation}")
    return not violation
