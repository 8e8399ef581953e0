import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from plantcast.errors import StoreError, without_credentials
from plantcast.registry.store import Store
from plantcast.registry.versions import RegisteredModel
from plantcast.utils import settings
from plants import cli, cli_environment, tank, write_plant


def test_the_home_is_closed_to_other_users(home):
    assert settings.home().stat().st_mode & 0o077 == 0
    (home / "mlflow.db").touch()
    home.chmod(0o755)
    assert settings.home().stat().st_mode & 0o777 == 0o750


def test_two_runs_at_once_on_a_new_home_with_an_awkward_name(tmp_path, monkeypatch):
    monkeypatch.setenv("PLANTCAST_HOME", str(home := tmp_path / "Müller $x a%20b?c"))
    plant_file = write_plant(tmp_path, {"a": tank(500)}, search={"trials": 1})
    ends = ["2024-01-20", "2024-01-21"]
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda until: cli(home, "train", plant_file, "--until", until), ends))
    assert [(each.returncode, each.stderr) for each in results] == [(0, "")] * 2
    store = Store()
    assert sorted(int(each.version) for each in store.client.search_model_versions()) == [1, 2]
    assert RegisteredModel(store, "works-a").aliases() == {"challenger": 2}
    assert {run.info.status for run in store.client.search_runs([store.experiment("works")])} == {"FINISHED"}
    assert (home / "prefect" / "prefect.db").exists() and list(tmp_path.glob("M*")) == [home]

    store.client.delete_experiment(experiment := store.experiment("works"))
    with pytest.raises(StoreError, match=f"mlflow experiments restore --experiment-id {experiment}"):
        store.experiment("works")


def test_the_embedded_prefect_outlives_a_broken_first_start_and_needs_its_password(home):
    (home / "prefect").mkdir(parents=True)
    (home / "prefect" / "prefect.db").write_text("cut short")
    (home / "prefect.new").touch()
    script = """
import httpx
from plantcast_flows.prefect_api import check_api, prefect_api
with prefect_api() as address:
    check_api()
    print(httpx.post(f"{address}/api/flows/filter", json={}, trust_env=False, timeout=120).status_code)
"""
    done = subprocess.run([sys.executable, "-c", script], env=cli_environment(home), capture_output=True, text=True)
    assert done.stdout == "401\n", done.stderr
    assert not (home / "prefect.new").exists()


def test_an_unreachable_prefect_stops_it_before_training(home, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}/api"
        plant_file = write_plant(tmp_path, {"a": tank(500)})
        result = cli(home, "train", plant_file, PREFECT_API_URL=f"http://ann:hunter2@{address}")
    assert (result.returncode, result.stdout) == (1, "Training works: a\n")
    assert result.stderr.startswith(f"Error: Cannot use Prefect at http://{address}: Connection refused. Check")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("at postgresql://ann:p@ss@db:5432/x failed", "at postgresql://db:5432/x failed"),
        ("postgresql://ann:p/ss@db/x", "postgresql://db/x"),
        ("postgresql://db/x?user=ann&password=pw&ssl=1", "postgresql://db/x?user=ann&password=***&ssl=1"),
        ("refused: from-the-environment", "refused: ***"),
        ("http://db:5000/models/a@champion", "http://db:5000/models/a@champion"),
    ],
)
def test_messages_lose_their_credentials(text, shown, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "from-the-environment")
    assert without_credentials(text) == shown
