"""The papers' comparisons, as flows. They log to MLflow, and register nothing."""

from pathlib import Path

import pandas as pd
from prefect import flow
from prefect.states import Completed, Failed, State

from plantcast.plant_file import load_plant
from plantcast.registry import studies as tracking
from plantcast.studies import tables
from plantcast.studies.bench import Bench
from plantcast.studies.catalogue import STUDIES, with_paper_pretraining
from plantcast.studies.comparison import Result, compare
from plantcast.studies.names import StudyName
from plantcast.studies.options import Options
from plantcast.studies.survey import survey
from plantcast.training.dataset import Dataset

from . import stages
from .failures import explain
from .stages import Job, stage
from .terminal import say, show_table
from .train import open_job

_MOST_TARGETS_SHOWN = 3
_MOST_INPUTS_SHOWN = 4
_COUNTS = ("parameters", "epochs", "best_epoch", "encoder_parameters", "live_code_units")
_TARGET_COLUMNS = ["target", "candidate", "train_mae", "train_rmse", "test_mae", "test_mae_spread", "test_rmse"]


@stage
def survey_tags(job: Job, dataset: Dataset) -> None:
    found = survey(dataset)
    tracking.log_survey(job.run, found)
    job.tell("survey", f"box plots and correlations of {found.after.shape[1]} of {len(dataset.layout.columns)} tags")


@stage
def fit_candidates(job: Job, name: StudyName, bench: Bench) -> list[Result]:
    candidates, seeds = STUDIES[name].candidates(bench), bench.options.seeds
    width, fitted = max(len(each.name) for each in candidates), 0

    def report(result: Result) -> None:
        nonlocal fitted
        tracking.log_result(job.run, name, result)
        if result.repeat:
            fitted += 1
            outcome = f"validation {result.scores.overall['validation']:.3f}" if result.scores else "diverged"
            progress = f"{fitted:>2}/{len(candidates) * seeds}"
            job.tell("fit", f"{progress} {result.name:<{width}}  seed {result.repeat}  {outcome}")

    job.tell("fit", f"candidates: {len(candidates)}, seeds: {seeds}")
    return compare(bench.dataset, candidates, job.area.seed, seeds, report)


@stage
def publish(job: Job, name: StudyName, bench: Bench, results: list[Result]) -> None:
    tracking.log_results(job.run, name, results, bench.dataset.layout)
    targets = bench.dataset.layout.targets[:_MOST_TARGETS_SHOWN]
    by_target, importances = tables.by_target(results), tables.importances(results)
    _show(by_target.loc[by_target["target"].isin(targets), _TARGET_COLUMNS])
    if len(importances):
        chosen = importances[importances["target"].isin(targets)].groupby(["target", "candidate"])
        _show(pd.concat(rows.head(_MOST_INPUTS_SHOWN) for _, rows in chosen))
    _show(tables.summary(results).drop(columns=["encoder_parameters", "best_epoch"], errors="ignore"))
    say("Train, validation and test are the MAE relative to persistence, as means over the seeds.", "dim")
    job.tell("publish", f"best on validation: {tables.best_on_validation(results)}; MLflow run {job.run.id}")


@flow(name="plantcast-study-area", flow_run_name="{area} {name}", persist_result=False)
def study_area(name: StudyName, plant_file: str, area: str, until: str | None, options: Options) -> str:
    """Returns the MLflow run's id."""
    options.check(name)
    plant, chosen = load_plant(Path(plant_file)), STUDIES[name]
    settings = with_paper_pretraining(chosen.settings(plant.area(area)), options)
    with open_job(plant.model_copy(update={"areas": {area: settings}}), area, until, f"study {name}") as job:
        tracking.log_options(job.run, name, options)
        table = stages.read(job, until)
        stages.validate(job, table)
        dataset = stages.preprocess(job, table)
        if chosen.surveys_tags:
            survey_tags(job, dataset)
        encoder = stages.pretrain(job, dataset).encoder if chosen.needs_encoder(dataset) else None
        bench = Bench(dataset, settings, options, encoder)
        publish(job, name, bench, fit_candidates(job, name, bench))
        return job.run.id


@flow(name="plantcast-study", flow_run_name="{name}", persist_result=False)
def study(
    name: StudyName,
    plant_file: str,
    areas: list[str] | None = None,
    until: str | None = None,
    options: Options | None = None,
) -> State[dict[str, str | None]]:
    """Each area's MLflow run, or None where it failed. That does not stop the others, but fails the flow."""
    runs: dict[str, str | None] = {}
    for area in areas or load_plant(Path(plant_file)).areas:
        try:
            runs[area] = study_area(name, plant_file, area, until, options or Options())
        except Exception as error:
            runs[area] = None
            say(f"{area} failed: {explain(error)}", "red", error=True)
    if failed := [area for area, run in runs.items() if run is None]:
        return Failed(message=f"These areas failed: {', '.join(failed)}", data=runs)
    return Completed(data=runs)


def _show(table: pd.DataFrame) -> None:
    counts = [column for column in _COUNTS if column in table]
    table = table.assign(**table[counts].round().astype("Int64")).astype(object)
    headers = [column.replace("_", " ").replace("mae", "MAE").replace("rmse", "RMSE") for column in table]
    show_table(headers, table.where(table.notna(), None).itertuples(index=False))
