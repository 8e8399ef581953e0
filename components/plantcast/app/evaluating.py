"""Comparing Plantcast with rivals on an area's records. It logs a child run for each model, and registers nothing."""

from pathlib import Path
from typing import Any

from ..comparison.fold import Rival
from ..comparison.options import Options
from ..comparison.results import Evaluation
from ..comparison.rivals import open_rivals
from ..comparison.rolling import evaluate_rolling
from ..config.section import validated
from ..errors import ConfigError
from ..evaluation.plots import MATPLOTLIB_LOCK
from ..forecaster.training_summary import RunRecord
from ..registry.runs import metric_key
from ..training import pipeline
from ..training.pipeline import Runner
from .areas import PlantArea, open_area
from .fitting import job_without_store, quiet_libraries
from .model import Time
from .tracking import MlflowTracker
from .training import open_job


def evaluate(
    records: Any,
    area: str | None,
    keys: dict[str, Any],
    trials: int | None,
    until: Time,
    progress: bool,
    given: dict[str, Any],
    rivals: Any,
) -> Evaluation:
    """`records` may be a plant file, whose evaluation is logged to MLflow."""
    is_plant_file = isinstance(records, str | Path) and str(records).lower().endswith((".yaml", ".yml"))
    if keys if is_plant_file else area:
        raise ConfigError("Give either a plant file and `area=`, or records and their keys, such as `targets=`.")
    options, cutoff = validated(Options, given), None if until is None else str(until)
    opened = open_rivals([rivals] if isinstance(rivals, str) or callable(rivals) else rivals)
    with quiet_libraries():
        if is_plant_file:
            return evaluate_area(open_area(records, area, trials), cutoff, options, opened, Runner())
        job, read = job_without_store("evaluate", records, keys, trials, progress)
        return evaluate_rolling(job, pipeline.read_and_validate(job, cutoff, read), options, opened)


def evaluate_area(
    area: PlantArea, until: str | None, options: Options, rivals: dict[str, Rival], runner: Runner
) -> Evaluation:
    with open_job(area, runner, "evaluate") as (job, tracker):
        tracker.log(RunRecord(params=options.model_dump()))
        evaluation = evaluate_rolling(job, pipeline.read_and_validate(job, until), options, rivals)
        runner.step(publish, tracker, evaluation)
    return evaluation


def publish(tracker: MlflowTracker, evaluation: Evaluation) -> None:
    tracker.log(RunRecord(tags={"best_model": evaluation.table["model"].iloc[0]}))
    for name in ("table", "by_target", "by_step", "by_fold"):
        tracker.log_table(getattr(evaluation, name), f"evaluation/{name}.csv")
    with MATPLOTLIB_LOCK:
        tracker.log_figure(evaluation.plot(), "evaluation")
    for row in evaluation.table.itertuples():
        tables = evaluation.by_target, evaluation.by_step, evaluation.by_fold
        targets, steps, folds = (table[table["model"] == row.model] for table in tables)
        metrics = {name: getattr(row, name) for name in ("relative_mae", "coverage", "against_plantcast", "p_value")}
        metrics |= {metric_key("mae", tag): error for tag, error in zip(targets["tag"], targets["mae"], strict=True)}
        curves = {
            "skill_by_step": steps.set_index("step")["skill"].reindex(evaluation.schema.lead_steps).tolist(),
            "relative_mae_by_fold": folds["relative_mae"].tolist(),
        }
        tags = {"model": row.model, "verdict": row.verdict, "area": tracker.name}
        record = RunRecord(metrics=metrics | {"fit_seconds": row.seconds}, curves=curves, tags=tags)
        tracker.run.log_child(row.model, record)
    tracker.progress("publish", f"MLflow run {tracker.run.id}")
