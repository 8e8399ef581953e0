"""Running one of the papers' comparisons on an area. It logs a child run for each fit, and registers nothing."""

from dataclasses import replace

from ..forecaster.training_summary import RunRecord
from ..registry.runs import metric_key
from ..studies import tables
from ..studies.catalogue import STUDIES, with_paper_pretraining
from ..studies.comparison import Result, StudySetup, compare
from ..studies.names import StudyName
from ..studies.options import Options
from ..studies.plots import plot_comparison, plot_pretraining, plot_sweep, plot_training
from ..studies.tag_analysis import analyse_tags, plot_boxes, plot_correlations, plot_importance
from ..training import pipeline
from ..training.dataset import Dataset
from ..training.pipeline import Runner
from ..training.tracker import network_record, pretraining_record
from ..utils.threads import single_threaded
from .areas import PlantArea
from .tracking import MlflowTracker
from .training import open_job


@single_threaded()
def run_study(
    name: StudyName, area: PlantArea, until: str | None, options: Options, runner: Runner
) -> tuple[str, list[Result]]:
    """The MLflow run's id, and the results."""
    options.check(name)
    study, step = STUDIES[name], runner.step
    settings = with_paper_pretraining(study.settings(area.config), options)
    area = replace(area, plant=area.plant.model_copy(update={"areas": {area.name: settings}}))
    with open_job(area, runner, f"study {name}") as (job, tracker):
        tracker.log(RunRecord(params={f"study_{key}": value for key, value in options}, tags={"study": name}))
        dataset = step(pipeline.preprocess, job, pipeline.read_and_validate(job, until))
        dataset = replace(dataset, structure=None, feedback=())  # the papers give their models every planned tag
        if study.surveys_tags:
            step(survey_tags, tracker, dataset)
        encoder = step(pipeline.pretrain, job, dataset).encoder if study.needs_encoder(dataset) else None
        results = step(fit_candidates, tracker, name, setup := StudySetup(dataset, settings, options, encoder))
        step(publish, tracker, name, setup, results)
    return tracker.run.id, results


def survey_tags(tracker: MlflowTracker, dataset: Dataset) -> None:
    found = analyse_tags(dataset)
    tracker.log_table(found.correlations.round(4).rename_axis("").reset_index(), "study/correlations.csv")
    tracker.log_figure(plot_boxes(found), "box_plots")
    tracker.log_figure(plot_correlations(found), "correlations")
    tracker.progress(
        "survey", f"box plots and correlations of {found.after.shape[1]} of {len(dataset.schema.columns)} tags"
    )


def fit_candidates(tracker: MlflowTracker, name: StudyName, setup: StudySetup) -> list[Result]:
    candidates, seeds = STUDIES[name].candidates(setup), setup.options.seeds
    width, fitted = max(len(each.name) for each in candidates), 0

    def report(result: Result) -> None:
        nonlocal fitted
        title = f"{result.name}, seed {result.repeat}" if result.repeat else result.name
        tracker.run.log_child(title, _record(name, result), failed=not result.scores)
        if result.repeat:
            fitted += 1
            outcome = f"validation {result.scores.overall['validation']:.3f}" if result.scores else "diverged"
            tracker.progress(
                "fit", f"{fitted:>2}/{len(candidates) * seeds} {result.name:<{width}}  seed {result.repeat}  {outcome}"
            )

    tracker.progress("fit", f"candidates: {len(candidates)}, seeds: {seeds}")
    return compare(setup.dataset, candidates, setup.area.seed, seeds, report)


def publish(tracker: MlflowTracker, name: StudyName, setup: StudySetup, results: list[Result]) -> None:
    schema, swept, best = setup.dataset.schema, STUDIES[name].swept, tables.best_on_validation(results)
    tracker.log(RunRecord(tags={"best_on_validation": best}))
    for table in (tables.summary, tables.by_target, tables.by_run):
        tracker.log_table(table(results), f"study/{table.__name__}.csv")
    tracker.log_figure(plot_comparison(results), "comparison")
    tracker.log_figure(plot_training(results), "learning_curves")
    tracker.log_figure(plot_pretraining(results), "pretraining")
    tracker.log_figure(plot_sweep(results, swept, schema) if swept else None, "error_by_size")
    if len(importances := tables.importances(results)):
        tracker.log_table(importances, "study/importances.csv")
        for candidate, rows in importances.groupby("candidate"):
            heading = f"Importance in the {candidate}, with one standard deviation over seeds"
            tracker.log_figure(plot_importance(rows, heading, schema), f"importance_{candidate.split()[-1]}")
    tracker.progress("publish", f"best on validation: {best}; MLflow run {tracker.run.id}")


def _record(study: StudyName, result: Result) -> RunRecord:
    """Under the names that a training run uses, so that the two can be compared in one table."""
    record = RunRecord(metrics={"fit_seconds": result.seconds}, tags={"study": study, "candidate": result.name})
    if trained := result.parts.trained:
        record.update(network_record(trained.network.architecture, trained))
    if result.parts.extractor:
        record.update(pretraining_record(result.parts.extractor, reused=False))
    if result.scores:
        errors = result.scores.by_target.filter(regex="^(train|test)_").stack()
        record.metrics |= {f"{period}_relative_mae": score for period, score in result.scores.overall.items()}
        record.metrics |= {metric_key(error, tag): value for (tag, error), value in errors.items()}
        record.tags |= {"outside_budget": result.violation} if result.violation else {}
    return record
