import json
import re
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import httpx
import optuna
import pandas as pd
import psycopg
import pytest
from dotenv import dotenv_values

from commands import stored_weights
from plantcast.registry.versions import RegisteredModel
from plants import cli_environment, tank, write_plant

INFRA = Path(__file__).parents[2] / "infra"


@pytest.fixture(scope="module")
def secrets(servers):
    found = [value for name, value in dotenv_values(servers / "servers.env").items() if "PORT" not in name.upper()]
    assert len(set(found)) == len(found) > 0
    return found


@pytest.fixture(scope="module")
def trained(commands, team, tmp_path_factory):
    """Killed in the search and run again, with the password in MLflow's address, where it leaks most easily."""
    folder = tmp_path_factory.mktemp("team")
    plant_file, home = write_plant(folder, {"a": tank()}), folder / "home"
    address = team["MLFLOW_TRACKING_URI"].replace("://", f"://admin:{team['MLFLOW_TRACKING_PASSWORD']}@")
    login = {"MLFLOW_TRACKING_URI": address, "MLFLOW_TRACKING_PASSWORD": ""}
    results = [
        commands.run(home, "check", plant_file, **login),
        commands.run(home, "train", plant_file, fault="SIGKILL", at="plantcast.training.search:state_to_bytes", call=3),
        commands.run(home, "train", plant_file, **login),
        commands.run(home, "promote", plant_file, **login),
    ]
    assert [each.returncode for each in results] == [0, -9, 0, 0], [each.output for each in results]
    return SimpleNamespace(plant_file=plant_file, home=home, output="".join(each.output for each in results))


def test_training_resumes_and_keeps_nothing_in_the_home_folder(trained, store, team, prefect):
    assert trained.output.count("(kept)") == 2
    assert RegisteredModel(store, "works-a").aliases() == {"challenger": 1, "champion": 1}
    assert store.client.get_model_version_download_uri("works-a", "1").startswith("mlflow-artifacts:")
    assert not store.client.search_runs([store.experiment("works")], "status = 'RUNNING'")
    run = store.client.get_run(RegisteredModel(store, "works-a").find(1).run_id)
    study = optuna.load_study(study_name=run.data.tags["optuna_study"], storage=team["PLANTCAST_OPTUNA_URL"])
    assert len(study.trials) == 3
    assert prefect.get(f"flow_runs/{run.data.tags['prefect_flow_run']}").json()["state_type"] == "COMPLETED"
    assert not [*trained.home.rglob("*.db"), *trained.home.glob("artifacts")]


def test_another_machine_serves_the_numbers_that_forecast_gives(trained, commands, team, tmp_path):
    result = commands.run(trained.home, "forecast", trained.plant_file, "--out", tmp_path / "forecast.csv")
    assert result.returncode == 0, result.output
    command = [Path(sys.executable).with_name("plantcast"), "serve", trained.plant_file, "--port", "0"]
    environment = cli_environment(tmp_path / "home", **team)
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = next(re.search(r"http://\S+", line)[0] for line in server.stdout if "Serving" in line)
            answer = httpx.post(
                f"{address}/areas/a/forecast",
                content=trained.plant_file.with_name("a.csv").read_bytes(),
                headers={"Content-Type": "text/csv"},
                timeout=300,
                trust_env=False,
            )
        finally:
            server.terminate()
    numbers = ["forecast", "lower", "upper"]
    served, written = pd.DataFrame(answer.json()["forecast"]), pd.read_csv(tmp_path / "forecast.csv")
    pd.testing.assert_frame_equal(served[numbers], written[numbers], rtol=1e-5)


def test_the_worker_trains_the_same_model_from_a_deployment(trained, store, team, prefect, tmp_path):
    plant_file = write_plant(tmp_path, {"a": tank()}, name="deployed")
    settings = team | {"PLANTCAST_PLANT_FILE": str(plant_file), "PLANTCAST_WORK_POOL": "plantcast"}
    deploy = ["--no-prompt", "deploy", "--name", "train", "--prefect-file", INFRA / "prefect.yaml"]
    wait_for(lambda: prefect.get("work_pools/plantcast").is_success)
    subprocess.run(
        [sys.executable, "-m", "prefect", *deploy], env=cli_environment(tmp_path, **settings), cwd=tmp_path, check=True
    )
    (deployment,) = prefect.post("deployments/filter", json={}).json()
    prefect.post(f"deployments/{deployment['id']}/pause_deployment").raise_for_status()  # its cron must not fire
    run = prefect.post(f"deployments/{deployment['id']}/create_flow_run", json={}).json()
    wait_for(lambda: prefect.get(f"flow_runs/{run['id']}").json()["end_time"])
    assert prefect.get(f"flow_runs/{run['id']}").json()["state_type"] == "COMPLETED"
    assert stored_weights(store, "deployed-a") == stored_weights(store, "works-a")


def wait_for(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(1)


def test_every_server_refuses_a_caller_with_no_password(servers, team):
    settings = dotenv_values(servers / "servers.env")
    with httpx.Client(trust_env=False, timeout=120) as web:
        assert web.get(f"{team['MLFLOW_TRACKING_URI']}/api/2.0/mlflow/registered-models/search").status_code == 401
        assert web.post(f"{team['PREFECT_API_URL']}/flows/filter").status_code == 401
        assert web.get(f"http://127.0.0.1:{settings['s3.port']}/mlflow/ready").status_code == 403
    with pytest.raises(psycopg.OperationalError, match="no password"):
        psycopg.connect(f"postgresql://postgres@127.0.0.1:{settings['POSTGRES_PORT']}")


def fails_before_training(result, *words):
    assert (result.returncode, len(result.output.splitlines())) == (1, 2), result.output
    assert all(word in result.output for word in words), result.output


def test_a_wrong_password_is_named(trained, commands):
    result = commands.run(trained.home, "train", trained.plant_file, MLFLOW_TRACKING_PASSWORD="not-the-password")
    fails_before_training(result, "401", "MLFLOW_TRACKING_PASSWORD")


def test_a_server_that_never_answers_is_given_up_on(trained, commands):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        result = commands.run(trained.home, "train", trained.plant_file, MLFLOW_TRACKING_URI=address)
    fails_before_training(result, "no answer in 20 seconds")


def test_a_missing_bucket_stops_it_before_training(commands, servers, store, home, tmp_path):
    settings = dotenv_values(servers / "servers.env")
    # SeaweedFS would create a missing bucket at the first write, but not one with this name.
    store.client.create_experiment("lost", "s3://no_such_bucket/models")
    result = commands.run(
        home,
        "train",
        write_plant(tmp_path, {"a": tank()}, name="lost"),
        MLFLOW_S3_ENDPOINT_URL=f"http://127.0.0.1:{settings['s3.port']}",
        AWS_ACCESS_KEY_ID="mlflow",
        AWS_SECRET_ACCESS_KEY=settings["S3_PASSWORD"],
        AWS_EC2_METADATA_DISABLED="true",
    )
    fails_before_training(result, "s3://no_such_bucket", "bucket or folder exists")


def test_no_credential_reaches_a_log_a_run_or_an_artifact(trained, secrets, servers, store, prefect, tmp_path):
    runs = store.client.search_runs([store.experiment("works")])
    for run in runs:
        store.client.download_artifacts(run.info.run_id, "", str(tmp_path))
    store.artifacts(store.client.get_model_version_download_uri("works-a", "1")).download_artifacts("", str(tmp_path))
    assert all((tmp_path / name).exists() for name in ("config.yaml", "MLmodel"))
    files = [path for top in (tmp_path, trained.home, servers / "logs") for path in top.rglob("*") if path.is_file()]
    places = {path: path.read_text("latin-1") for path in files}
    places |= {
        "terminal": trained.output,
        "runs": repr(runs),
        "version": repr(RegisteredModel(store, "works-a").find(1)),
    }
    for kind in ("flow_runs", "task_runs", "logs", "artifacts"):
        places[kind] = prefect.post(f"{kind}/filter", json={}).raise_for_status().text
    assert "MLflow run" in places["logs"]
    assert [place for place, text in places.items() if any(secret in text for secret in secrets)] == []


def test_the_compose_file_needs_passwords_and_opens_only_loopback(servers, tmp_path):
    passwords = tmp_path / "passwords.env"
    passwords.touch()
    compose = [INFRA.parent / ".servers/bin/docker-compose", "--file", INFRA / "compose.yaml", "--env-file", passwords]

    def config():
        return subprocess.run([*compose, "config", "--format", "json"], env={}, capture_output=True, text=True)

    assert "run infra/passwords.py" in config().stderr
    passwords.unlink()
    subprocess.run([sys.executable, INFRA / "passwords.py", passwords], check=True)
    assert passwords.stat().st_mode & 0o077 == 0
    services = json.loads(config().stdout)["services"]
    assert set(services) == {"postgres", "s3", "setup", "mlflow", "prefect", "worker"}
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
