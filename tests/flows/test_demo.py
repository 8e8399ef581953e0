import json
from importlib.resources import files

import httpx
import pytest
import yaml

from plantcast_flows.prefect_api import listen
from plants import QUICK, cli
from production import running

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def demo_home(tmp_path_factory):
    """The demo keeps a plant file that is there already. This one is the shipped file, with less to train."""
    home = tmp_path_factory.mktemp("demo")
    plant = yaml.safe_load(files("plantcast_conf").joinpath("gibbsite.yaml").read_bytes())
    plant["defaults"] |= QUICK | {
        "horizon": 10,
        "base": {"analogues": False},
        "cleaning": {"outlier_z": 3, "smoothing": 1},
    }
    plant["areas"] = {name: plant["areas"][name] for name in ("area6", "area10-lab")}
    (folder := home / "demo" / "gibbsite").mkdir(parents=True)
    (folder / "gibbsite.yaml").write_text(yaml.safe_dump(plant))
    done = cli(home, "demo", "--trials", 1)
    assert done.returncode == 0 and done.stderr == "", done.stdout + done.stderr
    return home


def test_the_demo_ends_with_champions_and_their_reports(demo_home, commands):
    folder = demo_home / "demo" / "gibbsite"
    status = json.loads(commands.run(demo_home, "status", folder / "gibbsite.yaml", "--json").stdout)
    assert {area: each["champion"] for area, each in status.items()} == {"area6": 1, "area10-lab": 1}
    assert all((folder / f"report-{area}.html").exists() for area in status)


def test_both_uis_show_its_runs(demo_home, tmp_path):
    with listen(0) as one, listen(0) as other:
        mlflow, prefect = (each.getsockname()[1] for each in (one, other))
    command = ("plantcast", "ui", "--mlflow-port", mlflow, "--prefect-port", prefect)
    with running(demo_home, tmp_path / "ui.log", "Ctrl-C", *command), httpx.Client(trust_env=False, timeout=60) as web:
        models = web.get(f"http://127.0.0.1:{mlflow}/api/2.0/mlflow/registered-models/search").json()
        flows = web.post(f"http://127.0.0.1:{prefect}/api/flow_runs/filter").json()
    assert len(models["registered_models"]) == 2
    assert [run["state_type"] for run in flows] == ["COMPLETED"] * 3
