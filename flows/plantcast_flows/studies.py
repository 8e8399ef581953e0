"""The papers' comparisons, as flows. They log to MLflow, and register nothing."""

import pandas as pd
from prefect import flow
from prefect.states import Completed, Failed, State

from plantcast.app.areas import Failure, for_each_area, open_area, open_areas
from plantcast.app.studies import run_study
from plantcast.studies import tables
from plantcast.studies.names import StudyName
from plantcast.studies.options import Options

from .terminal import say, show_table
from .train import open_runner

_MAX_TARGETS_SHOWN = 3
_MAX_INPUTS_SHOWN = 4
_COUNTS = ("parameters", "epochs", "best_epoch", "encoder_parameters", "live_code_units")
_TARGET_COLUMNS = ["target", "candidate", "train_mae", "train_rmse", "test_mae", "test_mae_spread", "test_rmse"]


@flow(name="plantcast-study-area", flow_run_name="{area} {name}", persist_result=False)
def study_area(name: StudyName, plant_file: str, area: str, until: str | None, options: Options) -> str:
    """Returns the MLflow run's id."""
    with open_runner() as runner:
        run_id, results = run_study(name, chosen := open_area(plant_file, area), until, options, runner)
    targets = chosen.config.targets[:_MAX_TARGETS_SHOWN]
    by_target, importances = tables.by_target(results), tables.importances(results)
    _show(by_target.loc[by_target["target"].isin(targets), _TARGET_COLUMNS])
    if len(importances):
        groups = importances[importances["target"].isin(targets)].groupby(["target", "candidate"])
        _show(pd.concat(rows.head(_MAX_INPUTS_SHOWN) for _, rows in groups))
    _show(tables.summary(results).drop(columns=["encoder_parameters", "best_epoch"], errors="ignore"))
    say("Train, validation and test are the MAE relative to persistence, as means over the seeds.", "dim")
    return run_id


@flow(name="plantcast-study", flow_run_name="{name}", persist_result=False)
def study(
    name: StudyName,
    plant_file: str,
    areas: list[str] | None = None,
    until: str | None = None,
    options: Options | None = None,
) -> State[dict[str, str | None]]:
    """Each area's MLflow run, or None where it failed. That does not stop the others, but fails the flow."""
    results = for_each_area(
        lambda area: study_area(name, plant_file, area.name, until, options or Options()), open_areas(plant_file, areas)
    )
    runs = {area: None if isinstance(run, Failure) else run for area, run in results.items()}
    if failed := [area for area, run in runs.items() if run is None]:
        return Failed(message=f"These areas failed: {', '.join(failed)}", data=runs)
    return Completed(data=runs)


def _show(table: pd.DataFrame) -> None:
    counts = [column for column in _COUNTS if column in table]
    table = table.assign(**table[counts].round().astype("Int64")).astype(object)
    headers = [column.replace("_", " ").replace("mae", "MAE").replace("rmse", "RMSE") for column in table]
    show_table(headers, table.where(table.notna(), None).itertuples(index=False))
