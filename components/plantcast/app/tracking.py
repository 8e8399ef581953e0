"""Writing what the pipeline reports to an MLflow run, with its tables and plots."""

from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from matplotlib.figure import Figure

from ..config import Area
from ..data.schema import TableSchema
from ..data.writing import write_csv
from ..evaluation.plots import MATPLOTLIB_LOCK, MAX_PANELS, plot_error_by_step, plot_forecasts, plot_learning_curves
from ..evaluation.scores import errors_by, measurements_in
from ..forecaster.training_summary import RunRecord, TrainingSummary
from ..registry.runs import Run, metric_key, write_artifact
from ..training.tracker import Tracker

_MAX_CURVES = 20


class MlflowTracker(Tracker):
    def __init__(self, name: str, run: Run, area: Area | None) -> None:
        super().__init__(name)
        self.run = run
        self.logged_trials: Collection[str] = ()  # by a run that this one resumes
        if area:
            settings = yaml.safe_dump(area.model_dump(mode="json"), allow_unicode=True, encoding="utf-8")
            write_artifact(run.store, run.id, "config.yaml", lambda file: file.write_bytes(settings))

    def log(self, record: RunRecord) -> None:
        super().log(record)
        self.run.log(record)

    def log_trial(self, record: RunRecord) -> None:
        super().log_trial(record)
        if record.tags["optuna_trial"] not in self.logged_trials:
            self.run.log_child(f"trial {_label(record)}", record, failed=not record.metrics)

    def log_validation(self, findings: list[str], files: Path | None) -> None:
        super().log_validation(findings, files)
        if files:
            self.run.log_folder(files, "validation")

    def log_cleaning(self, counts: list[dict[str, Any]]) -> None:
        super().log_cleaning(counts)
        self.log_table(pd.DataFrame(counts), "cleaning.csv")

    def log_test(self, forecasts: pd.DataFrame, schema: TableSchema) -> None:
        super().log_test(forecasts, schema)
        by_target, by_step, record = errors_by(forecasts, ["tag"]), errors_by(forecasts, ["tag", "step"]), RunRecord()
        for (source, tag), row in by_target.iterrows():
            if source == "forecast":
                record.metrics[metric_key("test_rmse", tag)] = row["rmse"]
            record.metrics[metric_key("test_mae" if source == "forecast" else f"test_mae_{source}", tag)] = row["mae"]
        for tag, rows in list(by_step.loc["forecast"].groupby("tag", sort=False))[:MAX_PANELS]:
            errors = rows["mae"].droplevel("tag").reindex(schema.lead_steps)
            record.curves[metric_key("test_mae_by_step", tag)] = errors.tolist()
        self.run.log(record)
        self.log_table(by_target.reset_index(), "test/scores_by_target.csv")
        self.log_table(by_step.reset_index(), "test/scores_by_step.csv")
        curves = {_label(each): each.curves["epoch_val_relative_mae"] for each in self.summary.trials if each.curves}
        best = dict(sorted(curves.items(), key=lambda item: min(item[1]))[:_MAX_CURVES])
        with MATPLOTLIB_LOCK:
            heading, score = "The last forecasts of the test period", "validation MAE relative to persistence"
            self.log_figure(plot_forecasts(forecasts, measurements_in(forecasts), schema, heading), "forecasts")
            self.log_figure(plot_error_by_step(by_step, schema), "error_by_step")
            self.log_figure(
                plot_learning_curves(best, "The trials, best first", score) if best else None, "learning_curves"
            )

    def log_summary(self, summary: TrainingSummary, schema: TableSchema) -> None:
        """Everything at once, for a model that was trained with no run."""
        self.log(summary)
        for trial in summary.trials:
            self.log_trial(trial)
        self.log_cleaning(summary.cleaning or [])
        self.log_test(summary.test_forecasts, schema)

    def log_table(self, table: pd.DataFrame, path: str) -> None:
        write_artifact(self.run.store, self.run.id, path, partial(write_csv, table))

    def log_figure(self, figure: Figure | None, name: str) -> None:
        if figure:
            write_artifact(self.run.store, self.run.id, f"plots/{name}.png", partial(figure.savefig, dpi=100))


def _label(trial: RunRecord) -> str:
    return f"{int(trial.tags['optuna_trial']):02} {trial.params['family']}"
