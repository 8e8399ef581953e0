"""The stages of an area's job, as Prefect tasks. Each calls the library, logs to MLflow and tells the user."""

import threading
import time
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar
from uuid import UUID

from prefect import Task, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import task_run

from plantcast.cache import cached
from plantcast.config import Area
from plantcast.data.findings import ValidationReport
from plantcast.data.suites import suite_files
from plantcast.data.table import AreaTable, read_area
from plantcast.evaluation.drawing import DRAWING
from plantcast.forecaster.model import Forecaster, PointModel
from plantcast.forecaster.situation import Situation
from plantcast.home import home
from plantcast.registry import packaging, tracking
from plantcast.registry.attempts import Attempts
from plantcast.registry.reports import report_page
from plantcast.registry.runs import Run
from plantcast.registry.versions import find_version, open_forecaster
from plantcast.training import preparation, pretraining, testing
from plantcast.training.checkpoints import load_trial, save_trial
from plantcast.training.dataset import Dataset
from plantcast.training.fitting import find_winner, open_workshop
from plantcast.training.networks import Trained
from plantcast.training.pretraining import Pretrained
from plantcast.training.refit import refit as refit_winner
from plantcast.training.search import Candidate, TrialResult, Winner
from plantcast.training.space import check_settings
from plantcast.training.storage import discard_study, study_storage

from .compute import Compute
from .orchestrator import started_task_runs
from .terminal import say

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_MOST_FINDINGS_SHOWN = 5
_VALIDATING = threading.Lock()  # with a cluster, areas run in threads, and Great Expectations keeps global state


def stage(function: Callable[Parameters, Result]) -> Task[Parameters, Result]:
    """Prefect's default cache would hash whole tables, and miss an edited file; `cached` keys on content."""

    @wraps(function)
    def remembered(*arguments: Parameters.args, **keys: Parameters.kwargs) -> Result:
        started_task_runs.append(UUID(task_run.get_id()))  # a hook would add two lines to the run's log
        return function(*arguments, **keys)

    return task(cache_policy=NO_CACHE, persist_result=False)(remembered)


class Job:
    """One area's settings, its MLflow run, and where its heavy work is done."""

    def __init__(self, name: str, model_name: str, area: Area, run: Run, compute: Compute) -> None:
        self.name, self.model_name, self.area, self.run = name, model_name, area, run
        self.compute = compute
        self.attempts = Attempts(run)
        self.digest = ""
        self.trials: list[TrialResult] = []
        self.kept_trials: set[int] = set()
        self._started = time.monotonic()

    def tell(self, stage_name: str, message: str) -> None:
        get_run_logger().info("%s", message)
        say(f"{self.name} {time.monotonic() - self._started:4.0f}s  {stage_name:<10} {message}")

    def cache_slot(self, stage_name: str) -> Path:
        return home() / "cache" / self.model_name / stage_name

    def trial_finished(self, result: TrialResult) -> None:
        self.trials.append(result)
        kept = result.number in self.kept_trials
        if result.trained and not kept:
            self.attempts.keep_trial(result.number, save_trial(result.trained))
        if result.number not in self.attempts.logged_trials:
            tracking.log_trial(self.run, result)
        outcome = "diverged"
        if trained := result.trained:
            outcome = f"{trained.model.parameters:>6,} parameters  validation {trained.curve.best:.3f}"
            outcome += "  (pruned)" * trained.curve.pruned + "  (kept)" * kept
        total = 1 if self.area.network else self.area.search.trials
        self.tell("search", f"{result.number + 1:>2}/{total} {result.architecture.family:<9} {outcome}")


@stage
def read(job: Job, until: str | None) -> AreaTable:
    table = read_area(job.area, until)
    job.digest = table.digest()
    tracking.log_table(job.run, table, job.digest)
    job.tell("read", f"{len(table.values):,} steps of {job.area.step}, {table.values.shape[1]} tags")
    return table


@stage
def validate(job: Job, table: AreaTable) -> None:
    suites = suite_files(job.area.expectations)

    def run_suites(folder: Path) -> None:
        from plantcast.data.validation import validate as validate_table  # slow to import, and idle on reuse

        with _VALIDATING:
            report = validate_table(table, suites, folder)
        (folder / "report.json").write_text(report.model_dump_json(indent=1), encoding="utf-8")

    read_as = [table.layout.model_dump_json(), repr(table.notes), repr(table.absent)]
    doubled = [str(times.asi8.tolist()) for times in (table.repeated_times, table.conflicting_times)]
    depends_on = [job.digest, *read_as, *doubled, *(repr(path.read_bytes()) for path in suites.values())]
    with cached(job.cache_slot("validation"), depends_on, run_suites) as entry:
        report = ValidationReport.model_validate_json((entry.folder / "report.json").read_bytes())
        job.run.client.log_artifacts(job.run.id, str(entry.folder), "validation")
    job.run.log(metrics={"validation_findings": len(report.findings)}, tags={"validation_reused": entry.reused})
    report.raise_if_stopped()
    check_settings(job.area, table.layout)
    lines = report.lines()
    job.tell("validate", f"passed{' (reused)' * entry.reused}; notes: {len(lines)}")
    for line in lines[:_MOST_FINDINGS_SHOWN]:
        job.tell("", line)
    if len(lines) > _MOST_FINDINGS_SHOWN:
        job.tell("", "The rest are in the run's validation/report.txt, and `plantcast check` prints them.")


@stage
def preprocess(job: Job, table: AreaTable) -> Dataset:
    dataset = job.compute.run(preparation.preprocess, table, job.area)
    tracking.log_preprocessing(job.run, dataset)
    cleaning, test_from = dataset.preprocessor.cleaning, dataset.table.index[dataset.split.test.start]
    outliers = f"outlier z {cleaning.outlier_z} ({dataset.data.outliers.sum():,} held back)"
    job.tell("preprocess", f"{outliers}, smoothing {cleaning.smoothing}, test period from {test_from}")
    return dataset


@stage
def pretrain(job: Job, dataset: Dataset) -> Pretrained:
    settings = job.area.model_dump_json(include={"autoencoder", "split", "seed", "accelerator"})
    depends_on = [
        job.digest,
        settings,
        dataset.layout.model_dump_json(),
        dataset.preprocessor.cleaning.model_dump_json(),
    ]
    with cached(
        job.cache_slot("pretraining"),
        depends_on,
        lambda folder: job.compute.run(pretraining.pretrain, dataset, job.area).save(folder),
    ) as entry:
        pretrained = Pretrained.load(entry.folder)
    tracking.log_pretraining(job.run, pretrained, entry.reused)
    sizes = "-".join(map(str, pretrained.encoder.shape.sizes))
    job.tell(
        "pretrain",
        f"autoencoder {sizes}{' (reused)' * entry.reused}, reconstruction error {pretrained.curve.best:.3f}",
    )
    return pretrained


@stage
def search(job: Job, dataset: Dataset, pretrained: Pretrained | None) -> Winner:
    workshop = job.compute.run(open_workshop, dataset, job.area, pretrained.encoder if pretrained else None)
    if workshop.base and (score := workshop.base_score()) is not None:
        job.run.log(metrics={"val_relative_mae_base": score})
        job.tell(
            "search",
            f"base forecast   {workshop.base.base.parameters():>6,} parameters  validation {score:.3f}",
        )
    study_name = f"{job.model_name}-{job.attempts.first}"
    if job.area.network is None:
        job.run.log(tags={"optuna_study": study_name})
    if job.attempts.resumed:
        # Asking again from the start, with the kept results as answers, brings the sampler to the same state.
        discard_study(study_name)

    with job.compute.trials(workshop) as launch:

        def launch_unless_kept(candidate: Candidate) -> Callable[[], Trained]:
            kept = load_trial(job.attempts.kept_trial(candidate.number), candidate, workshop)
            if kept is None:
                return launch(candidate)
            job.kept_trials.add(candidate.number)
            return lambda: kept

        winner = find_winner(workshop, job.area, study_name, study_storage(), job, launch_unless_kept)
    with DRAWING:
        tracking.log_winner(job.run, winner, job.trials)
    return winner


@stage
def evaluate(job: Job, dataset: Dataset, winner: Winner) -> tuple[testing.Tested, dict[str, float]]:
    tested = job.compute.run(testing.evaluate, dataset, winner.trained.model, job.area.interval)
    with DRAWING:
        scores = tracking.log_test(job.run, tested.judged, dataset.layout)
    errors = f"{scores['test_relative_mae']:.3f} of persistence's (ridge {scores['test_relative_mae_ridge']:.3f})"
    job.tell("evaluate", f"trial {winner.number + 1} won; its test error is {errors}")
    return tested, {"val_relative_mae": winner.trained.curve.best, **scores}


@stage
def refit(job: Job, dataset: Dataset, winner: Winner, pretrained: Pretrained | None) -> PointModel:
    encoder_epochs = pretrained.curve.best_epoch if pretrained else 0
    return job.compute.run(refit_winner, dataset, job.area, winner.trained, encoder_epochs)


@stage
def register(job: Job, dataset: Dataset, model: PointModel, tested: testing.Tested, scores: dict[str, float]) -> int:
    forecaster = Forecaster(model, tested.intervals, dataset.present)
    model_id = packaging.log_model(job.run, forecaster, tested.judged)
    described = {"family": model.network.architecture.family, "parameters": model.parameters}
    tags = scores | described | {"fitted_until": forecaster.fitted_until.isoformat(), "data_digest": job.digest}
    version = packaging.register(job.run, job.model_name, model_id, tags)
    job.tell(
        "register",
        f"{job.model_name} version {version} is the challenger, refitted up to {forecaster.fitted_until}",
    )
    return version


@stage
def report(job: Job, table: AreaTable, number: int) -> None:
    store = job.run.store
    version = find_version(store, job.model_name, number)
    situation = Situation.of_table(open_forecaster(store, version), table.values)
    job.run.client.log_text(str(version.run_id), report_page(store, job.area, version, situation), "report.html")
    job.tell("report", "report.html is among the run's artifacts")
