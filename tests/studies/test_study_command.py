from pathlib import Path

import pandas as pd
import pytest

from plantcast.app.studies import publish, survey_tags
from plantcast.app.tracking import MlflowTracker
from plantcast.registry.runs import open_run
from plantcast.registry.store import Store
from plants import make_area, tank, write_plant


def files_of(store, run_id, folder):
    return {Path(each.path).name for each in store.client.list_artifacts(run_id, folder)}


def test_a_study_lands_in_mlflow_and_a_bad_area_does_not_stop_it(home, tmp_path, commands):
    plant = write_plant(tmp_path, {"broken": tank(300).drop(columns="purity"), "tank": tank(300)})
    options = ["--seeds", 2, "--epochs", 2, "--size", 4, "--size", 20, "--until", "2024-01-12"]
    done = commands.run(home, "study", "width", plant, *options)
    assert done.returncode == 1
    assert "broken failed" in done.stderr and "purity" in done.stderr and "Traceback" not in done.stderr
    assert all(text in done.stdout for text in ("4/4", "LSTM 2x20", "ridge", "outside the budget"))

    store = Store()
    runs = {run.info.run_name: run for run in store.client.search_runs([store.experiment("works")])}
    parent, small, large = runs["tank study width"], runs["LSTM 2x4, seed 1"], runs["LSTM 2x20, seed 2"]
    assert (parent.info.status, runs["broken study width"].info.status) == ("FINISHED", "FAILED")
    assert (parent.data.params["rows"], parent.data.params["smoothing"]) == ("264", "3")
    assert sum(run.data.tags.get("mlflow.parentRunId") == parent.info.run_id for run in runs.values()) == 6
    assert "fewer than 3,000" in small.data.tags["outside_budget"] and "outside_budget" not in large.data.tags
    assert large.data.metrics["epochs"] == 2
    assert files_of(store, parent.info.run_id, "plots") == {
        "comparison.png",
        "error_by_size.png",
        "learning_curves.png",
    }
    summary = pd.read_csv(store.client.download_artifacts(parent.info.run_id, "study/summary.csv", str(tmp_path)))
    seeds = [runs[f"LSTM 2x4, seed {seed}"].data.metrics["test_relative_mae"] for seed in (1, 2)]
    assert summary.at[0, "test"] == pytest.approx(sum(seeds) / 2)
    assert summary.at[0, "test_spread"] > 0
    assert not store.client.search_registered_models()


def test_a_mistake_in_the_command_is_one_message(home, tmp_path, commands):
    done = commands.run(home, "study", "width", write_plant(tmp_path, {"tank": tank(50)}), "--area", "tnak")
    assert (done.returncode, done.stderr) == (1, "Error: The plant file has no area 'tnak'. Did you mean 'tank'?\n")


def test_tag_names_stay_text_in_the_feature_studys_plots_and_tables(home, tmp_path, open_study, run_study):
    names = {"level": r"$\nonsense{$", "feed": "=1+1", "pumps": "target"}
    setup = open_study("features", tank(200).rename(columns=names), make_area(targets=[names["level"]]))
    store = Store()
    with open_run(store, "works", "study", {}) as run:
        survey_tags(tracker := MlflowTracker("tank", run, None), setup.dataset)
        publish(tracker, "features", setup, run_study("features", setup))
    plots = {"box_plots", "correlations", "comparison", "importance_tags", "importance_components"}
    assert files_of(store, run.id, "plots") == {f"{name}.png" for name in plots}
    for table in ("importances", "correlations"):
        text = Path(store.client.download_artifacts(run.id, f"study/{table}.csv", str(tmp_path))).read_text()
        assert text.count("=1+1") == text.count("'=1+1") > 0
