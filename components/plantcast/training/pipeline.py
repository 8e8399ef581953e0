"""The training pipeline: read, validate, preprocess, pretrain, search, evaluate and refit.

Each step is a plain function of a `Job`. The job's runner decides whether it becomes a Prefect task.
"""

import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import optuna

from ..config import Area
from ..data.reading import Records
from ..data.table import AreaTable, read_area
from ..data.validation.suites import ValidationReport, suite_files
from ..evaluation.scores import headline_scores
from ..forecaster.forecaster import Forecaster
from ..forecaster.point_model import count_parameters
from ..forecaster.training_summary import RunRecord
from ..utils.files import cached
from ..utils.names import listing
from ..utils.state import state_from_bytes, state_to_bytes
from ..utils.threads import single_threaded
from .allocator import return_freed_memory
from .dataset import Dataset
from .evaluation import TestResult, score_on_test
from .preprocessing import choose_cleaning
from .pretraining import Pretrained, fit_autoencoder
from .refit import refit_on_all_records
from .search import (
    BestTrial,
    Checkpoints,
    Launcher,
    Reports,
    TrialResult,
    find_best_trial,
    in_threads,
    with_checkpoints,
)
from .space import check_settings
from .tracker import Tracker, cleaning_counts, network_record, pretraining_record, selection_record, settings_record
from .trainer import NetworkTrainer, open_trainer

Item = TypeVar("Item")
Result = TypeVar("Result")
_MAX_FINDINGS_SHOWN = 5
_VALIDATION_LOCK = threading.Lock()  # with a cluster, areas run in threads, and Great Expectations keeps global state


class Runner:
    """Where the steps run. This one calls them in this process; the flows' runners use Prefect and Dask."""

    def step(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """One step of the pipeline, named after its function."""
        return function(*arguments)

    def compute(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """The heavy part of a step. It writes to no store, so it may run on another machine, or twice."""
        return function(*arguments)

    def trials(self, trainer: NetworkTrainer) -> AbstractContextManager[Launcher]:
        return in_threads(trainer)

    def map(self, work: Callable[[Item], Result], areas: Iterable[Item]) -> Iterable[Result]:
        """One area after another, as each keeps every core busy."""
        return map(work, areas)

    def tags(self) -> dict[str, str]:
        """For the lineage of an MLflow run."""
        return {}


class Job:
    """One area's settings, and the services that its steps use. With the defaults, nothing is written to disk."""

    def __init__(self, area: Area, tracker: Tracker, runner: Runner | None = None, cache: Path | None = None) -> None:
        self.area, self.tracker, self.runner, self.cache = area, tracker, runner or Runner(), cache
        self.checkpoints: Checkpoints | None = None
        self.open_study: Callable[[], optuna.Study] | None = None

    @property
    def data_digest(self) -> str:
        return self.tracker.summary.tags["data_digest"]


class TrainingResult(NamedTuple):
    dataset: Dataset
    test: TestResult
    forecaster: Forecaster | None  # as refitted


def read_and_validate(job: Job, until: str | None, records: Records | None = None) -> AreaTable:
    """`records` replaces the area's source."""
    job.tracker.log(settings_record(job.area, until))
    table = job.runner.step(read, job, until, records)
    job.runner.step(validate, job, table)
    return table


@single_threaded()
def train(job: Job, table: AreaTable, should_refit: Callable[[BestTrial], bool] = bool) -> TrainingResult:
    step, network = job.runner.step, job.area.network
    dataset = step(preprocess, job, table)
    pretrained = step(pretrain, job, dataset) if network is None or network.is_encoded else None
    return_freed_memory(table.values.size)
    best = step(search, job, dataset, pretrained)
    test = step(evaluate, job, dataset, best)
    return_freed_memory(table.values.size)
    refitted = step(refit, job, dataset, best, test, pretrained) if should_refit(best) else None
    return_freed_memory(table.values.size)
    return TrainingResult(dataset, test, refitted)


def read(job: Job, until: str | None, records: Records | None) -> AreaTable:
    table = read_area(job.area, until, records)
    times, tags = table.values.index, table.values.shape[1]
    span = {"data_from": str(times[0]), "data_to": str(times[-1])} if len(times) else {}
    job.tracker.log(RunRecord(params={"rows": len(times), "tags": tags}, tags={"data_digest": table.digest(), **span}))
    job.tracker.progress("read", f"{len(times):,} steps of {job.area.step}, {tags} tags")
    return table


def validate(job: Job, table: AreaTable) -> None:
    suites = suite_files(job.area.expectations)

    def run_suites(folder: Path | None) -> bytes:
        from ..data.validation.expectations import run_expectations  # slow to import, and not needed if cached

        with _VALIDATION_LOCK:
            return run_expectations(table, suites, folder).model_dump_json(indent=1).encode()

    doubled = [times.asi8.tolist() for times in (table.repeated_times, table.conflicting_times)]
    read_as = [table.schema.model_dump_json(), table.notes, table.absent, doubled]
    depends_on = [job.data_digest, read_as, [path.read_bytes() for path in suites.values()]]
    with cached(job.cache, "validation", "report.json", depends_on, run_suites) as entry:
        report = ValidationReport.model_validate_json(entry.content)
        job.tracker.log_validation(lines := report.lines(), entry.folder)
    job.tracker.log(
        RunRecord(metrics={"validation_findings": len(report.findings)}, tags={"validation_reused": entry.reused})
    )
    report.raise_if_stopped()
    check_settings(job.area, table.schema)
    job.tracker.progress("validate", f"passed{' (reused)' * entry.reused}; notes: {len(lines)}")
    for line in lines[:_MAX_FINDINGS_SHOWN]:
        job.tracker.progress("", line)
    if len(lines) > _MAX_FINDINGS_SHOWN:
        job.tracker.progress("", "The rest are in the report, and `plantcast check` prints them.")


def preprocess(job: Job, table: AreaTable) -> Dataset:
    dataset = job.runner.compute(choose_cleaning, table, job.area)
    times, split, cleaning = dataset.table.index, dataset.split, dataset.preprocessor.cleaning
    periods = {"validation_from": str(times[split.validation.start]), "test_from": str(times[split.test.start])}
    job.tracker.log(RunRecord(params=cleaning.model_dump() | periods | {"feedback": ", ".join(dataset.feedback)}))
    job.tracker.log_cleaning(cleaning_counts(dataset))
    outliers = f"outlier z {cleaning.outlier_z} ({dataset.data.outliers.sum():,} removed)"
    job.tracker.progress(
        "preprocess", f"{outliers}, smoothing {cleaning.smoothing}, test period from {periods['test_from']}"
    )
    job.tracker.summary.findings = [*dataset.findings, *(job.tracker.summary.findings or ())]
    for line in dataset.findings:
        job.tracker.progress("", line)
    if dataset.feedback:
        job.tracker.progress("", f"these answer the plant, so no score uses their future: {listing(dataset.feedback)}")
    return dataset


def pretrain(job: Job, dataset: Dataset) -> Pretrained:
    def fit(_: Path | None) -> bytes:
        return state_to_bytes(job.runner.compute(fit_autoencoder, dataset, job.area).to_state())

    settings = job.area.model_dump_json(include={"autoencoder", "split", "seed", "accelerator"})
    depends_on = [job.data_digest, settings, dataset.schema.model_dump_json(), dataset.preprocessor.cleaning]
    with cached(job.cache, "pretraining", "autoencoder.safetensors", depends_on, fit) as entry:
        pretrained = Pretrained.from_state(state_from_bytes(entry.content), dataset.schema)
    job.tracker.log(record := pretraining_record(pretrained, entry.reused))
    name = f"autoencoder {record.params['autoencoder']}{' (reused)' * entry.reused}"
    job.tracker.progress("pretrain", f"{name}, reconstruction error {pretrained.curve.best:.3f}")
    return pretrained


def search(job: Job, dataset: Dataset, pretrained: Pretrained | None) -> BestTrial:
    area, tracker, restored = job.area, job.tracker, set[tuple[int, int]]()
    trainer = job.runner.compute(open_trainer, dataset, area, pretrained.encoder if pretrained else None)
    if trainer.base and (score := trainer.base_score) is not None:
        tracker.log(RunRecord(metrics={"val_relative_mae_base": score}))
        size = trainer.base.ensemble.n_parameters
        tracker.progress("search", f"base forecast   {size:>6,} parameters  validation {score:.3f}")

    def progress(result: TrialResult) -> None:
        outcome, total = "diverged", 1 if area.network else area.search.trials
        if trained := result.trained:
            outcome = f"{count_parameters(trained.variants):>6,} parameters  validation {trained.score:.3f}"
            outcome += f"  alone {trained.curve.best:.3f}" * result.architecture.anchored
            outcome += f"  ({trained.epochs} epochs)" * bool(result.rung) + "  (pruned)" * trained.curve.pruned
            outcome += "  (kept)" * ((result.number, result.rung) in restored)
        tracker.progress("search", f"{result.number + 1:>2}/{total} {result.architecture.family:<9} {outcome}")

    def final(result: TrialResult) -> None:
        record = network_record(result.architecture, result.trained)
        record.tags = {"optuna_trial": str(result.number), "state": result.state.name.lower()}
        tracker.log_trial(record)

    study = job.open_study() if job.open_study and not area.network else None
    with job.runner.trials(trainer) as launch:
        if job.checkpoints:
            launch = with_checkpoints(launch, trainer, job.checkpoints, restored)
        best = find_best_trial(trainer, area, study, launch, Reports(progress, final))
    tracker.log(network_record(best.trained.network.architecture, best.trained))
    tracker.log(RunRecord(metrics={"val_relative_mae_shrunk": best.score}, tags={"winning_trial": best.number}))
    if trainer.base:
        tracker.log(record := selection_record(best.trained.model, trainer.base.choices))
        tracker.progress("search", f"chosen: {record.tags['chosen']}")
    return best


def evaluate(job: Job, dataset: Dataset, best: BestTrial) -> TestResult:
    test = job.runner.compute(score_on_test, dataset, best.trained.variants, job.area.interval)
    job.tracker.log_test(test.forecasts, dataset.schema)
    job.tracker.summary.test_distributions = test.distributions
    job.tracker.log(RunRecord(metrics=(scores := headline_scores(test.forecasts))))
    errors = f"{scores['test_relative_mae']:.3f} of persistence's (ridge {scores['test_relative_mae_ridge']:.3f})"
    job.tracker.progress("evaluate", f"trial {best.number + 1} won; its test error is {errors}")
    if dataset.exogenous:
        job.tracker.progress("", f"with no plan it is {scores['test_relative_mae_no_plan']:.3f}")
    return test


def refit(job: Job, dataset: Dataset, best: BestTrial, test: TestResult, pretrained: Pretrained | None) -> Forecaster:
    encoder_epochs = pretrained.curve.best_epoch if pretrained else job.area.autoencoder.epochs
    arguments = dataset, job.area, best, test.intervals, encoder_epochs
    forecaster = job.runner.compute(refit_on_all_records, *arguments)
    refusals = [stats.warning(tag) for tag, stats in forecaster.controls.items() if stats.unidentifiable_reason]
    for line in (*refusals, *(forecaster.responses.contradictions if forecaster.responses else ())):
        job.tracker.progress("refit", line)
    return forecaster
