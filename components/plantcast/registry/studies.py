"""What a study's run records: a child run for each fit, then the tables and plots. It logs no model."""

from ..data.layout import Layout
from ..studies import tables
from ..studies.catalogue import STUDIES
from ..studies.comparison import Result
from ..studies.names import StudyName
from ..studies.options import Options
from ..studies.plots import plot_comparison, plot_pretraining, plot_sweep, plot_training
from ..studies.survey import Survey
from ..studies.tag_plots import plot_boxes, plot_correlations, plot_importance
from .runs import Run, metric_key
from .tracking import log_csv, log_figure, log_pretraining, log_trained


def log_options(run: Run, name: StudyName, options: Options) -> None:
    run.log({f"study_{key}": value for key, value in options.model_dump().items()}, tags={"study": name})


def log_result(parent: Run, study: StudyName, result: Result) -> None:
    """Under the names that a training run uses, so that the two can be compared in one table."""
    name = f"{result.name}, seed {result.repeat}" if result.repeat else result.name
    run = parent.child(name, {"study": study, "candidate": result.name}, result.seconds)
    if result.parts.trained:
        log_trained(run, result.parts.trained)
    if result.parts.extractor:
        log_pretraining(run, result.parts.extractor, reused=False)
    if result.scores:
        overall, by_target = result.scores
        metrics = {f"{period}_relative_mae": score for period, score in overall.items()}
        errors = by_target.filter(regex="^(train|test)_").stack()
        metrics |= {metric_key(error, tag): value for (tag, error), value in errors.items()}
        run.log(metrics=metrics, tags={"outside_budget": result.breach} if result.breach else {})
    run.end("FINISHED" if result.scores else "FAILED")


def log_survey(run: Run, survey: Survey) -> None:
    log_csv(run, survey.correlations.round(4).rename_axis("").reset_index(), "study/correlations.csv")
    log_figure(run, plot_boxes(survey), "box_plots")
    log_figure(run, plot_correlations(survey), "correlations")


def log_results(run: Run, name: StudyName, results: list[Result], layout: Layout) -> None:
    run.log(tags={"best_on_validation": tables.best_on_validation(results)})
    for table in (tables.summary, tables.by_target, tables.by_run):
        log_csv(run, table(results), f"study/{table.__name__}.csv")
    swept = STUDIES[name].swept
    figures = {
        "comparison": plot_comparison(results),
        "learning_curves": plot_training(results),
        "pretraining": plot_pretraining(results),
        "error_by_size": plot_sweep(results, swept, layout) if swept else None,
    }
    if len(importances := tables.importances(results)):
        log_csv(run, importances, "study/importances.csv")
        for candidate, rows in importances.groupby("candidate"):
            heading = f"Importance in the {candidate}, with one standard deviation over seeds"
            figures[f"importance_{candidate.split()[-1]}"] = plot_importance(rows, heading, layout)
    for title, figure in figures.items():
        if figure:
            log_figure(run, figure, title)
