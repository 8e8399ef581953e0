"""The commands as a user runs them, against the real Prefect and MLflow on the embedded stores."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient

from plants import HORIZON, cli, cli_environment, tank, write_plant

RECORDS = tank()
UNTIL = str(RECORDS.index[700])


@pytest.fixture(scope="module")
def works(tmp_path_factory, commands):
    """A broken area and a sound one, trained once; then the sound one as it is, and after an edit."""
    folder = tmp_path_factory.mktemp("the works")
    plant, home = write_plant(folder, {"broken": RECORDS.assign(purity=91.0), "tank": RECORDS}), folder / "home"
    first = cli(home, "train", plant, "--until", UNTIL)
    promoted = commands.run(home, "promote", plant, "--area", "tank")
    again = commands.run(home, "train", plant, "--area", "tank", "--until", UNTIL)
    edited = RECORDS.copy()
    edited.iloc[350, 0] += 40
    edited.to_csv(folder / "tank.csv")
    after_edit = commands.run(home, "train", plant, "--area", "tank", "--until", UNTIL, "--trials", 1)
    RECORDS.to_csv(folder / "tank.csv")
    assert (again.returncode, after_edit.returncode) == (0, 0), again.stderr + after_edit.stderr

    uri = f"sqlite:///{home}/mlflow.db"
    client = MlflowClient(uri, uri)
    runs = [client.get_run(client.get_model_version("works-tank", number).run_id) for number in "123"]

    def run(command, *arguments):
        return commands.run(home, command, plant, *arguments)

    return SimpleNamespace(**locals())


def test_a_failing_area_is_named_and_does_not_stop_the_other(works):
    assert works.first.returncode == 1
    assert "purity hardly ever changes" in works.first.stderr
    assert "From 2024-01-01 00:00:00 to 2024-01-30 03:00:00" in works.first.stderr
    assert "Traceback" not in works.first.stderr
    assert "works-tank version 1 is the challenger" in works.first.stdout
    (failed,) = works.client.search_runs([works.runs[0].info.experiment_id], "tags.area = 'broken'")
    assert failed.info.status == "FAILED"
    assert "validation/data_docs" in [
        each.path for each in works.client.list_artifacts(failed.info.run_id, "validation")
    ]


def test_the_terminal_has_no_library_noise(works):
    assert works.again.stderr == ""
    assert not any(word in works.first.stdout + works.first.stderr for word in ("INFO", "Warning", "GPU"))


def test_trials_are_child_runs_with_their_parents_metric_names(works):
    parent = works.runs[0]
    children = works.client.search_runs(
        [parent.info.experiment_id], f"tags.mlflow.parentRunId = '{parent.info.run_id}'"
    )
    assert sorted(child.data.params["family"] for child in children) == ["cnn-lstm", "lstm", "tcn-lstm"]
    for child in children:
        assert child.info.status == "FINISHED"
        assert set(child.data.metrics) <= set(parent.data.metrics)
        assert 3000 <= child.data.metrics["parameters"] <= 20_000
        assert len(works.client.get_metric_history(child.info.run_id, "epoch_val_relative_mae")) == 1
    (winner,) = (child for child in children if child.data.tags["optuna_trial"] == parent.data.tags["winning_trial"])
    assert winner.data.metrics["val_relative_mae"] == parent.data.metrics["val_relative_mae"]
    assert parent.data.metrics["val_relative_mae"] <= 1.02 * min(
        child.data.metrics["val_relative_mae"] for child in children
    )


def test_a_run_holds_lineage_scores_and_plots(works):
    run = works.runs[0]
    assert {"data_digest", "code_version", "prefect_flow_run", "optuna_study"} <= set(run.data.tags)
    assert run.data.params["seed"] == "0"
    assert run.data.metrics["test_mae/level"] < run.data.metrics["test_mae_persistence/level"] / 10
    assert "test_mae_ridge/purity" in run.data.metrics
    paths = {each.path for folder in (None, "plots") for each in works.client.list_artifacts(run.info.run_id, folder)}
    assert {"config.yaml", "plots/forecasts.png", "plots/error_by_step.png", "plots/learning_curves.png"} <= paths
    page = Path(works.client.download_artifacts(run.info.run_id, "report.html", works.folder)).read_text()
    assert "gate would promote it" in page and "Validation passed" in page and page.count("<img") == 5


def test_prefect_has_every_stage(works):
    with closing(sqlite3.connect(works.home / "prefect" / "prefect.db")) as database:
        rows = database.execute(
            "select name from task_run where state_type = 'COMPLETED' and name not like 'plantcast-%'"
        ).fetchall()
        log = [line for (line,) in database.execute("select message from log")]
    assert f"MLflow run {works.runs[0].info.run_id}" in log and any("1/3 lstm" in line for line in log)
    stages = [name.rpartition("-")[0] for (name,) in rows]
    later = ["validate", "preprocess", "pretrain", "search", "evaluate", "refit", "register", "report"]
    assert sorted(stages) == sorted(["read", "read", *later])  # the broken area fails in `validate`


def test_unchanged_work_is_reused_and_one_edited_cell_is_noticed(works):
    tags = [run.data.tags for run in works.runs]
    assert [(each["validation_reused"], each["pretraining_reused"]) for each in tags] == [
        ("False", "False"),
        ("True", "True"),
        ("False", "False"),
    ]
    assert tags[0]["data_digest"] == tags[1]["data_digest"] != tags[2]["data_digest"]


def test_training_never_moves_the_champion(works):
    assert works.promoted.returncode == 0, works.promoted.stderr
    status = json.loads(works.run("status", "--json").stdout)
    assert (status["tank"]["champion"], status["tank"]["challenger"]) == (1, 3)
    assert (status["broken"]["champion"], status["broken"]["challenger"]) == (None, None)


LOAD_IN_TURN = """
import json, sys, mlflow, pandas
frame = pandas.read_csv(sys.argv[1])
models = {name: mlflow.pyfunc.load_model("models:/works-tank" + name) for name in sys.argv[2:]}
forecasts = {name: model.predict(frame).loc[:, "forecast":"upper"].values.tolist() for name, model in models.items()}
heavy = {"prefect", "great_expectations", "optuna", "pytorch_lightning", "torch"} & set(sys.modules)
print(json.dumps([forecasts, sorted(heavy)]))
"""


def test_pyfunc_models_load_in_any_order_without_pickle_and_match_the_command(works):
    plan, out, frame = (works.folder / name for name in ("plan.csv", "forecast.csv", "frame.csv"))
    RECORDS[["valve"]][801 : 801 + HORIZON].to_csv(plan)
    pd.concat([RECORDS[:801], RECORDS[["valve"]][801 : 801 + HORIZON]]).to_csv(frame)
    done = works.run("forecast", "--area", "tank", "--at", RECORDS.index[800], "--plan", plan, "--out", out)
    assert done.returncode == 0, done.stderr

    def load(*names):
        settings = cli_environment(
            works.home, MLFLOW_TRACKING_URI=works.uri, MLFLOW_ALLOW_PICKLE_DESERIALIZATION="false"
        )
        done = subprocess.run(
            [sys.executable, "-c", LOAD_IN_TURN, frame, *names], env=settings, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    forecasts, heavy = load("@champion", "@challenger", "/2")
    assert heavy == []
    assert load("/2", "@challenger", "@champion")[0] == forecasts
    assert forecasts["@champion"] == forecasts["/2"] != forecasts["@challenger"]  # one seed, one model
    np.testing.assert_allclose(pd.read_csv(out).loc[:, "forecast":"upper"], forecasts["@champion"], rtol=1e-6)
    assert not list(Path(works.home, "artifacts").rglob("*.pkl"))


def test_a_backtest_uses_the_records_since_the_fit_and_refuses_earlier_origins(works):
    out, origins = works.folder / "backtest.csv", works.folder / "origins.txt"
    assert works.run("backtest", "--area", "tank", "--out", out).returncode == 0
    assert pd.read_csv(out)["origin"].unique().tolist() == RECORDS.index[699:-1].astype(str).tolist()
    origins.write_text("2024-01-20 00:00\n")
    refused = works.run("backtest", "--area", "tank", "--origins", origins, "--out", out)
    assert refused.returncode == 1
    assert "--allow-fitted" in refused.stderr
    assert len(refused.stderr.splitlines()) == 1


def test_with_no_new_records_a_backtest_writes_the_stored_test_forecasts(works, tmp_path, commands):
    plant, out = write_plant(tmp_path, {"tank": RECORDS[:700]}), tmp_path / "backtest.csv"
    assert "stored test forecasts" in commands.run(works.home, "backtest", plant, "--out", out).stdout
    written = pd.read_csv(out)
    assert list(written) == ["origin", "time", "tag", "forecast", "lower", "upper", "status"]
    assert written["time"].min() == works.runs[0].data.params["test_from"]


def test_check_names_the_broken_area_and_trains_nothing(works):
    checked = works.run("check")
    assert checked.returncode == 1
    assert "tank is fit to train" in checked.stdout
    assert "purity hardly ever changes" in checked.stderr
    assert len(works.client.search_model_versions("name = 'works-tank'")) == 3


def test_help_imports_no_big_library():
    script = "import sys, plantcast_flows.cli; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "pandas", "torch", "mlflow", "prefect"} & set(modules)
