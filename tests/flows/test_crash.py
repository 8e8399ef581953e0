import json
import shutil
import signal
import socket
import time
from datetime import UTC, datetime
from types import SimpleNamespace

import httpx
import mlflow.pyfunc
import optuna
import pytest

from commands import stored_weights
from plantcast import open_model
from plantcast.registry.runs import Run, close_abandoned, open_run
from plantcast.registry.store import Store
from plantcast.registry.versions import RegisteredModel
from plantcast.training.study_storage import study_storage
from plants import LIGHT, tank, write_plant

pytestmark = pytest.mark.slow
TRIALS = 7  # enough for the sampler to use earlier results
# One training meets these one after another.
FAULTS = {
    "new store": ("SIGKILL", "mlflow.store.db.utils:_upgrade_db", 1),
    "read": ("SIGKILL", "plantcast.training.pipeline:read_area", 1),
    "validate": ("SIGKILL", "plantcast.data.validation.expectations:run_expectations", 1),
    "preprocess": ("SIGKILL", "plantcast.training.pipeline:choose_cleaning", 1),
    "Ctrl-C in Lightning": ("SIGINT", "plantcast.training.pretraining:masked_loss", 1),
    "pretrain": ("SIGKILL", "plantcast.training.pretraining:masked_loss", 1),
    "search": ("SIGKILL", "plantcast.training.pipeline:count_parameters", 3),
    "Ctrl-C in the search": ("SIGINT", "plantcast.training.search:state_to_bytes", 3),
    "evaluate": ("SIGKILL", "plantcast.training.pipeline:score_on_test", 1),
    "refit": ("SIGKILL", "plantcast.training.pipeline:refit_on_all_records", 1),
    "packaging": ("SIGKILL", "mlflow.pyfunc:save_model", 1),
    "alias": ("SIGKILL", "plantcast.registry.versions:finish_registration", 1),
    "report": ("SIGKILL", "plantcast.app.training:open_version", 1),
    "next area": ("SIGKILL", "plantcast.training.pipeline:read_area", 2),
}


@pytest.fixture(scope="module")
def plant_file(tmp_path_factory):
    areas = {"a": tank(500), "b": tank(500, seed=1)}
    return write_plant(tmp_path_factory.mktemp("plant"), areas, search={"trials": TRIALS}, **LIGHT)


@pytest.fixture(scope="module")
def interrupted(commands, plant_file, tmp_path_factory):
    home, results, started = tmp_path_factory.mktemp("interrupted"), {}, datetime.now(UTC).isoformat()
    for name, (fault, at, call) in FAULTS.items():
        results[name] = commands.run(home, "train", plant_file, fault=fault, at=at, call=call)
    results["last"] = commands.run(home, "train", plant_file)
    assert results["last"].returncode == 0, results["last"].output
    return SimpleNamespace(home=home, results=results, started=started)


@pytest.fixture
def store(interrupted, monkeypatch):
    monkeypatch.setenv("PLANTCAST_HOME", str(interrupted.home))
    return Store()


@pytest.mark.parametrize("name", FAULTS)
def test_each_fault_strikes_and_ctrl_c_ends_with_one_message(interrupted, name):
    result = interrupted.results[name]
    if FAULTS[name][0] == "SIGKILL":
        assert result.returncode == -signal.SIGKILL, result.output
    else:
        assert result.returncode == 130, result.output
        assert "Stopped." in result.output
        assert "Traceback" not in result.output


def test_no_trial_is_trained_twice(interrupted):
    kept = {name: result.output.count("(kept)") for name, result in interrupted.results.items()}
    assert [kept[name] for name in ("search", "Ctrl-C in the search", "evaluate", "refit")] == [0, 3, 5, TRIALS]


def test_the_run_of_the_version_has_every_trial_once(store):
    run = store.client.get_run(RegisteredModel(store, "works-a").find(1).run_id)
    trials = store.client.search_runs([run.info.experiment_id], f"tags.`mlflow.parentRunId` = '{run.info.run_id}'")
    assert run.info.status == "FINISHED"
    assert sorted(int(each.data.tags["optuna_trial"]) for each in trials) == list(range(TRIALS))
    study = optuna.load_study(study_name=run.data.tags["optuna_study"], storage=study_storage())
    assert [trial.state.is_finished() for trial in study.trials] == [True] * TRIALS


def test_no_version_is_doubled_or_half_registered(store, interrupted):
    assert sorted(each.name for each in store.client.search_model_versions()) == ["works-a", "works-b"]
    assert (
        RegisteredModel(store, "works-a").aliases() == RegisteredModel(store, "works-b").aliases() == {"challenger": 1}
    )
    assert [each.status for each in store.client.search_logged_models([store.experiment("works")])] == ["READY"] * 2
    assert not list(interrupted.home.glob("artifacts/*/artifacts/checkpoints/*"))


def test_no_run_stays_running(store, interrupted, prefect_api):
    assert {run.info.status for run in store.client.search_runs([store.experiment("works")])} == {"FINISHED", "KILLED"}
    for kind in ("flow_runs", "task_runs"):
        query = {"flow_runs": {"start_time": {"after_": interrupted.started}}}
        runs = httpx.post(f"{prefect_api}/{kind}/filter", json=query, trust_env=False).json()
        assert {run["state_type"] for run in runs} - {"FAILED", "CANCELLED"} == {"COMPLETED", "CRASHED"}


def test_the_model_is_that_of_an_undisturbed_run_on_one_core(store, commands, plant_file, home, monkeypatch):
    result = commands.run(home, "train", plant_file, "--area", "a", one_core=True)
    assert result.returncode == 0, result.output
    monkeypatch.setenv("PLANTCAST_HOME", str(home))
    assert stored_weights(Store(), "works-a") == stored_weights(store, "works-a")


def test_a_restored_and_moved_home_loads_every_model_and_trains_on(
    interrupted, commands, plant_file, tmp_path, monkeypatch
):
    restored, moved = tmp_path / "restored", tmp_path / "moved here, 100%"
    shutil.copytree(interrupted.home, restored)
    result = commands.run(restored, "train", plant_file, "--area", "a")
    assert "version 2 is the challenger" in result.output
    assert len(list(interrupted.home.glob("artifacts/models/*"))) < len(list(restored.glob("artifacts/models/*")))

    restored.rename(moved)
    monkeypatch.setenv("PLANTCAST_HOME", str(moved))
    store = Store()
    store.make_default()
    versions = store.client.search_model_versions()
    assert len(versions) == 3
    for version in versions:
        assert store.client.get_model_version_download_uri(version.name, version.version).startswith(moved.as_uri())
        assert open_model(plant_file, version.name[-1], version.version).schema.targets == ("level",)
        assert "config.yaml" in [each.path for each in store.client.list_artifacts(version.run_id)]
    assert mlflow.pyfunc.load_model("models:/works-b@challenger").unwrap_python_model().model


def test_a_disk_that_fills_up_is_named_and_nothing_is_lost(commands, plant_file):
    if commands.small_disk is None:
        pytest.skip("this system lets no user mount a small disk")
    train = (commands.small_disk / "home", "train", plant_file, "--area", "a")
    midway = commands.run(*train, fault="full disk", at="plantcast.training.search:state_to_bytes", call=3)
    for result in (midway, commands.run(*train)):
        assert result.returncode == 1
        assert "is full" in result.output
        assert "Traceback" not in result.output
    commands.free_disk()
    assert commands.run(*train).output.count("(kept)") == 2
    status = json.loads(commands.run(train[0], "status", plant_file, "--json").output)["a"]
    assert (status["challenger"], status["last_training"]["state"]) == (1, "FINISHED")


@pytest.mark.parametrize(
    ("variable", "address"),
    [
        ("MLFLOW_TRACKING_URI", "http://ann:hunter2@127.0.0.1:{}"),
        ("PLANTCAST_OPTUNA_URL", "postgresql://ann:hunter2@127.0.0.1:{}/optuna"),
    ],
)
def test_an_unreachable_store_stops_it_before_training(commands, plant_file, home, variable, address):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        result = commands.run(home, "train", plant_file, **{variable: address.format(closed.getsockname()[1])})
    heading, *message = result.output.splitlines()
    assert (result.returncode, heading, len(message)) == (1, "Training works: a, b", 1)
    assert variable in message[0]
    assert "refused" in message[0]
    assert "hunter2" not in result.output


def test_only_a_dead_job_is_closed_even_on_another_machine(store, tmp_path, monkeypatch):
    monkeypatch.setenv("PLANTCAST_HOME", str(tmp_path))
    monkeypatch.setenv(
        "MLFLOW_TRACKING_URI", f"sqlite:///{shutil.copy(store.uri.removeprefix('sqlite:///'), tmp_path)}"
    )
    shared = Store()
    experiment, hour = shared.experiment("elsewhere"), 3600
    silent = Run(shared, experiment, "silent", {"lease": "1"}, seconds_ago=hour)
    child = silent.child("trial", {})
    Run(shared, experiment, "beating", {"lease": "2", "heartbeat": str(time.time())}, seconds_ago=hour)
    Run(shared, experiment, "someone else's", {}, seconds_ago=hour)
    with open_run(shared, "elsewhere", "alive", {}):
        assert {run.info.run_id for run in close_abandoned(shared, "elsewhere")} == {silent.id, child.id}
