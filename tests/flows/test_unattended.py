# ruff: noqa: F811
"""The unattended flows, against a real Prefect server."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pandas as pd
import pytest
from prefect import flow
from prefect.settings import PREFECT_API_URL, temporary_settings

from plantcast.app.training import Outcome, train_areas
from plantcast.training.pipeline import Runner
from plantcast_flows import unattended
from plantcast_flows.area_lock import area_lock
from plantcast_flows.prefect_api import embedded_server, wait_for_history
from plantcast_flows.reporting import emit
from plantcast_flows.train import publish_outcomes
from plants import HORIZON, cli, cli_environment
from production import BRIEF_KEEP_ALIVE, PINNED, RECORDS, running, strong, wait_until, weak, works  # noqa: F401

FRESH = {"stale_after": "30000D"}
ENDS = ["COMPLETED", "FAILED", "CRASHED"]


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PLANTCAST_HOME", str(tmp_path_factory.getbasetemp() / "production"))
        patch.setenv("PREFECT_HOME", "")  # the server sets it; this puts it back
        with embedded_server() as address, temporary_settings({PREFECT_API_URL: f"{address}/api"}):
            with httpx.Client(
                base_url=f"{address}/api/", trust_env=False, timeout=240, limits=BRIEF_KEEP_ALIVE
            ) as client:
                client.get("health")
                yield client
            wait_for_history([])


def summary(api, job, works):
    query = {"artifacts": {"key": {"like_": f"plantcast-{job}-{works.name}"}}, "sort": "CREATED_DESC"}
    return api.post("artifacts/filter", json=query).json()[0]["data"]


def event(api, name, works):
    query = {"event": {"name": [f"plantcast.{name}"]}, "resource": {"id": [f"plantcast.area.{works.name}"]}}
    return wait_until(lambda: api.post("events/filter", json={"filter": query}).json()["events"])[0]["payload"]


def test_training_is_summed_up_and_promotes_only_when_asked_and_through_the_gate(api, works):
    def train(model):
        outcome = Outcome(area="tank", version=works.register(model), note="![x](y) | <b>")
        flow(
            lambda: publish_outcomes([works.area], train_areas([works.area], lambda _: outcome, Runner(), emit)),
            name="test",
        )()

    train(strong())
    assert works.champion is None
    text = summary(api, "training", works)
    assert f"[version 1](http://127.0.0.1:5000/#/models/{works.name}/versions/1)" in text
    assert r"\!\[x\]\(y\) \| \<b\>" in text

    works.write(RECORDS, promotion={"automatic": True}, retention={"versions": 1})
    train(strong())
    assert (works.champion, event(api, "champion.promoted", works)["version"]) == (2, 2)
    train(weak())
    assert works.champion == 2 and "not promoted" in summary(api, "training", works)
    assert list(works.registered.versions()) == [3, 2]


def test_a_scheduled_forecast_reads_its_plan_and_a_short_plan_fails_the_run(api, works):
    works.add_champion(strong())
    works.write(RECORDS[:800], schedule={"plan": "plan.csv", "out": "latest.csv"})
    RECORDS[["valve"]][800:803].to_csv(works.folder / "plan.csv")
    state = unattended.forecast(str(works.file), return_state=True)
    assert state.is_failed() and "must cover" in event(api, "forecast.failed", works)["message"]

    RECORDS[["valve"]][800:810].to_csv(works.folder / "plan.csv")
    unattended.forecast(str(works.file))
    level = pd.read_csv(works.folder / "latest.csv").query("tag == 'level'")["forecast"]
    assert level.tolist() == pytest.approx(RECORDS["level"][800 : 800 + HORIZON].tolist(), abs=8)
    assert len(works.forecast_log.runs()) == 1
    assert "/versions/1)" in summary(api, "forecast", works)


def test_a_scheduled_forecast_waits_for_an_export_that_is_being_written(api, works):
    works.add_champion(strong())
    works.write(RECORDS[:800], schedule={"out": "latest.csv"})

    def export():
        for row in range(800, 830):
            RECORDS[row : row + 1].to_csv(works.folder / "tank.csv", mode="a", header=False)
            time.sleep(0.1)

    with ThreadPoolExecutor() as pool:
        pool.submit(export)
        unattended.forecast(str(works.file))
    assert set(pd.read_csv(works.folder / "latest.csv")["origin"]) == {str(RECORDS.index[829])}


def test_drift_emits_an_event_and_retrains(api, works):
    works.add_champion(strong())
    drifted = RECORDS.assign(feed=RECORDS["feed"] + 8 * (RECORDS.index >= RECORDS.index[1100]))
    works.write(drifted, monitoring=FRESH | {"retrain": True}, **PINNED)
    assert unattended.monitor(str(works.file), return_state=True).name == unattended.ALARM
    assert event(api, "alarm.drift", works)["tags"][0] == "feed"
    assert works.tags(2)["fitted_until"] == RECORDS.index[-1].isoformat() and works.champion == 1
    assert "| drift | alarm |" in summary(api, "monitoring", works)


def test_monitoring_promotes_a_first_champion_unless_it_only_looks_back(api, works):
    works.register(strong())
    works.write(RECORDS, promotion={"automatic": True}, monitoring=FRESH)
    unattended.monitor(str(works.file), at=str(RECORDS.index[1000]))
    assert works.champion is None
    unattended.monitor(str(works.file))
    assert works.champion == event(api, "monitored", works)["version"] == 1


def test_the_monitor_command_can_exit_on_an_alarm(api, works):
    works.add_champion(strong())
    result = cli(works.home, "monitor", works.file, "--strict", PREFECT_API_URL=str(api.base_url))
    assert result.returncode == 3 and "stale     alarm" in result.stdout


@pytest.mark.parametrize("embedded", [True, False])
def test_runs_of_one_area_take_turns(api, works, monkeypatch, embedded):
    if embedded:
        monkeypatch.setenv("PLANTCAST_EMBEDDED_API", "1")

    def take(name):
        with temporary_settings({PREFECT_API_URL: str(api.base_url)}), area_lock(name):
            return name

    with ThreadPoolExecutor() as pool:
        with area_lock(works.name):
            same = pool.submit(take, works.name)
            assert pool.submit(take, f"{works.name}2").result() and not same.done()
        assert same.result()


def test_a_slot_that_a_restart_stranded_is_freed_and_one_in_use_is_not(api, monkeypatch):
    monkeypatch.setattr("plantcast_flows.area_lock._HEARTBEAT_SECONDS", 0.1)
    monkeypatch.setattr("plantcast_flows.area_lock._SILENT_SECONDS", 2)
    api.post("/v2/concurrency_limits/", json={"name": "plantcast-stranded", "limit": 1, "active_slots": 1})
    order = []

    def run(label, seconds):
        with temporary_settings({PREFECT_API_URL: str(api.base_url)}), area_lock("stranded"):
            order.append(label)
            time.sleep(seconds)
            order.append(label)

    with ThreadPoolExecutor() as pool:
        first = pool.submit(run, "first", 3)
        wait_until(lambda: order or first.done())
        run("second", 0)
    assert order == ["first", "first", "second", "second"]


def test_the_work_pool_file_deploys(api, works):
    api.post("work_pools/", json={"name": "pool", "type": "process"}).raise_for_status()
    settings = {"PLANTCAST_PLANT_FILE": str(works.file), "PLANTCAST_WORK_POOL": "pool"}
    command = [Path(sys.executable).with_name("prefect"), "--no-prompt", "deploy", "--all", "--prefect-file"]
    subprocess.run(
        [*command, Path(__file__).parents[2] / "infra" / "prefect.yaml"],
        env=cli_environment(works.home, PREFECT_API_URL=str(api.base_url), PREFECT_HOME=str(works.folder), **settings),
        cwd=works.folder,
        check=True,
    )
    found = api.post("deployments/filter", json={}).json()
    assert {each["name"]: (each["parameters"], each["global_concurrency_limit"]["limit"]) for each in found} == {
        job: ({"plant_file": str(works.file)}, 1) for job in ("train", "forecast", "monitor")
    }


@pytest.mark.slow
def test_schedule_serves_the_plant_files_crons(works, commands):
    assert "has no schedule" in commands.run(works.home, "schedule", works.file).stderr
    works.add_champion(strong())
    works.write(RECORDS, schedule={"train": "0 2 1 1 *", "forecast": "* * * * *"})
    with (
        running(works.home, works.folder / "log", "Ctrl-C", "plantcast", "schedule", works.file) as address,
        httpx.Client(base_url=f"{address}/api/", trust_env=False, timeout=120) as client,
    ):

        def served():
            found = client.post("deployments/filter", json={"deployments": {"name": {"any_": [works.name]}}}).json()
            return len(found) == 2 and {each["schedules"][0]["schedule"]["cron"]: each for each in found}

        deployment = wait_until(served)["* * * * *"]
        assert deployment["concurrency_options"]["collision_strategy"] == "CANCEL_NEW"
        ended = {"deployments": {"id": {"any_": [deployment["id"]]}}, "flow_runs": {"state": {"type": {"any_": ENDS}}}}
        runs = wait_until(lambda: client.post("flow_runs/filter", json=ended).json(), seconds=400)
        assert (runs[0]["state_type"], runs[0]["auto_scheduled"]) == ("COMPLETED", True)
    assert len(works.forecast_log.runs()) == 1
