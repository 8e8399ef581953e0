# ruff: noqa: F811
import gzip
import json
import re
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx
import mlflow.pyfunc
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st

from fuzzing import CELLS, TIMES, VALUES, damaged, result_or_clear_error
from plantcast.app.monitoring import check_health
from plantcast.app.promotion import rollback
from plantcast.registry.versions import RegisteredModel
from plantcast.serving.app import create_app
from plantcast.serving.model_cache import ModelCache
from plantcast_flows.prefect_api import listen
from plants import HORIZON, LIGHT, fit, forecast
from production import PINNED, RECORDS, Works, running, strong, wait_until, weak, works  # noqa: F401

ROUTE, TOKEN, NUMBERS = "/areas/tank/forecast", "a-token-for-this-test", ["forecast", "lower", "upper"]
JSON = {"content-type": "application/json"}
PAST, PLAN = RECORDS[:800], RECORDS[["valve"]][800 : 800 + HORIZON]


def columns(frame):
    frame = frame.set_axis(frame.index.astype(str)).reset_index()
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


def numbers(rows):
    return pd.DataFrame(rows)[NUMBERS].to_numpy().tolist()


def client_for(champions, token=None):
    return TestClient(create_app(champions, token, 500_000), "http://127.0.0.1")


@pytest.fixture(scope="module")
def champions(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PLANTCAST_HOME", str(home := tmp_path_factory.getbasetemp() / "production"))
        patch.chdir(home.parent)
        works = Works(tmp_path_factory.mktemp("served"), home)
        works.add_champion(strong())
        champions = ModelCache([works.area])
        champions.refresh()
    return champions


def test_every_form_of_body_gives_the_same_forecast(champions):
    client, expected = client_for(champions), numbers(forecast(strong()[0], PAST, PLAN).table)
    answers = [
        client.post(ROUTE, json={"records": columns(PAST), "plan": columns(PLAN)}),
        client.post(ROUTE, json={"records": columns(pd.concat([PAST, PLAN]))}),
        client.post(ROUTE, json={"records": columns(RECORDS), "origin": str(PAST.index[-1])}),
        client.post(ROUTE, json={"records": pd.DataFrame(columns(PAST)).to_dict("records"), "plan": columns(PLAN)}),
        client.post(ROUTE, content=pd.concat([PAST, PLAN]).to_csv(), headers={"content-type": "text/csv"}),
    ]
    assert [numbers(answer.json()["forecast"]) for answer in answers] == [expected] * 5
    assert "No plan" in client.post(ROUTE, json={"records": columns(PAST)}).json()["notes"][0]


def test_with_no_plan_the_plant_runs_as_usual_unless_the_request_says_to_hold(champions):
    client, model, body = client_for(champions), champions.loaded["tank"].model, {"records": columns(PAST)}
    usual, held = (numbers(model.forecast(records=PAST, hold=hold).table) for hold in (False, True))
    answers = [
        client.post(ROUTE, json=body),
        client.post(ROUTE, json=body | {"hold": True}),
        client.post(f"{ROUTE}?hold=true", content=PAST.to_csv(), headers={"content-type": "text/csv"}),
    ]
    assert usual != held and [numbers(answer.json()["forecast"]) for answer in answers] == [usual, held, held]


@pytest.mark.parametrize(
    ("body", "media", "code", "words"),
    [
        ("{", "application/json", 422, "Invalid JSON"),
        ("[" * 100_000, "application/json", 422, "Invalid JSON"),
        ({"record": []}, "application/json", 422, "Did you mean 'records'"),
        ({"records": []}, "application/json", 422, "0 cells"),
        (
            {"records": columns(PAST[:2].set_axis(pd.to_datetime(["1700", "2200"]).rename("time")))},
            "application/json",
            422,
            "stray date",
        ),
        ({"records": columns(PAST) | {"feed": [10**400] * 800}}, "application/json", 422, "too large"),
        ({"records": 5}, "application/json", 422, "records: "),
        ({"records": {"time": ["2024-01-01"], "level": []}}, "application/json", 422, "equally long"),
        ({"records": columns(PAST.drop(columns="feed"))}, "application/json", 422, "feed"),
        ({"records": columns(PAST) | {"feed": [[1]] * 800}}, "application/json", 422, "feed"),
        ({"records": columns(PAST) | {"time": [{"a": 1}] * 800}}, "application/json", 422, "time"),
        ({"records": columns(PAST), "plan": columns(PLAN[:-1])}, "application/json", 422, "must cover"),
        ({"records": columns(PAST), "origin": "soon"}, "application/json", 422, "soon"),
        ({"records": [{f"tag{row}": 1} for row in range(6000)]}, "application/json", 422, "limit"),
        ("", "text/csv", 422, "The body"),
        (gzip.compress(PAST.to_csv().encode()), "text/csv", 422, "uncompressed"),
        ("x", "text/plain", 415, "application/json"),
        ("x" * 500_001, "text/csv", 413, "500,000 bytes"),
        (iter([b"x" * 300_000] * 2), "text/csv", 413, "500,000 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_bad_request_is_told_why(champions, body, media, code, words):
    content = json.dumps(body) if isinstance(body, dict) else body
    answer = client_for(champions).post(ROUTE, content=content, headers={"content-type": media})
    assert answer.status_code == code and words in answer.json()["detail"]


BODY_KEYS = st.sampled_from(["records", "plan", "plans", "origin", "hold", "goals", "rates", "limits", "chance"])
SHORT = columns(PAST[-60:])


@given(
    st.sampled_from(["forecast", "what-if", "recommend"]),
    st.dictionaries(BODY_KEYS, VALUES | st.lists(CELLS, max_size=2), max_size=2),
    st.lists(st.tuples(st.sampled_from(list(SHORT)), st.sampled_from([0, 30, -1]), VALUES), max_size=2),
)
def test_no_json_body_gives_a_server_error(champions, route, keys, cells):
    records = {name: list(column) for name, column in SHORT.items()}
    for name, row, value in cells:
        records[name][row] = value
    usual = {"what-if": {"plans": {"a": "valve=+1"}}, "recommend": {"goals": ["level=100"]}}.get(route, {})
    body = json.dumps({"records": records} | usual | keys)
    with result_or_clear_error():
        answer = client_for(champions).post(f"/areas/tank/{route}", content=body, headers=JSON)
        assert answer.status_code in (200, 422)


@given(damaged(PAST[-60:].round(2).to_csv()), st.none() | TIMES.flatmap(damaged))
def test_no_csv_body_gives_a_server_error(champions, text, origin):
    with result_or_clear_error():
        query, headers = {"origin": origin} if origin else {}, {"content-type": "text/csv"}
        assert client_for(champions).post(ROUTE, content=text, params=query, headers=headers).status_code in (200, 422)


def test_an_unescaped_plus_in_the_origin_is_an_offset(works):
    zoned = RECORDS.tz_localize("UTC").tz_convert("Europe/Berlin")
    works.write(zoned, timezone="Europe/Berlin", **LIGHT)
    works.add_champion(fit(zoned[:500], timezone="Europe/Berlin", **LIGHT, **PINNED))
    (champions := ModelCache([works.area])).refresh()
    origin = zoned.index[700].isoformat()
    answer = client_for(champions).post(f"{ROUTE}?origin={origin}", json={"records": columns(zoned)})
    assert "+01:00" in origin and {pd.Timestamp(row["origin"]) for row in answer.json()["forecast"]} == {
        zoned.index[700]
    }


def test_a_soft_sensor_with_a_spec_passes_the_gate_and_is_served_and_monitored(works):
    lab = RECORDS.assign(level=RECORDS["level"][::4])
    keys = {"horizon": 0, "quantiles": [0.9], "tags": {"level": {"delay": "2h", "spec": [None, 30]}}}
    works.write(lab[:1000], **keys)
    works.register(fit(lab[:700], **keys, **PINNED))
    assert works.promote()[-1].passed
    (champions := ModelCache([works.area])).refresh()
    rows = client_for(champions).post(ROUTE, json={"records": columns(lab[:1000])}).json()["forecast"]
    assert [row["p_off_spec"] for row in rows] == [pytest.approx(1, abs=0.01), None]
    assert rows[0]["time"] == rows[0]["origin"] and rows[0]["q0.9"] == pytest.approx(rows[0]["upper"])
    works.store.make_default()
    assert mlflow.pyfunc.load_model(f"models:/{works.name}@champion").predict(lab[:1000])["q0.9"][0] == rows[0]["q0.9"]
    states = {check.name: check.state for check in check_health(works.area).checks}
    assert (states["error"], states["coverage"], states["off_spec"]) == ("ok", "ok", "alarm")
    works.write(lab[:1000], **keys | {"tags": {"level": {"delay": "2h", "spec": [None, 300]}}})
    assert check_health(works.area).checks[-1][:2] == ("off_spec", "ok")


def test_a_store_that_hangs_counts_as_down(champions, monkeypatch):
    cache, released = ModelCache(champions._areas), threading.Event()
    cache.refresh()
    monkeypatch.setattr("plantcast.serving.model_cache._STORE_SECONDS", 0.2)
    monkeypatch.setattr(RegisteredModel, "aliases", lambda _: released.wait())
    client = client_for(cache)
    assert client.get("/areas/tank/report").status_code == 503
    cache.refresh()
    assert client.get("/health").json() == {"status": "degraded"}
    assert client.post(ROUTE, json={"records": SHORT}).status_code == 200
    released.set()


def test_plans_and_the_report_are_those_of_the_python_api(champions):
    client, model, body = (
        client_for(champions),
        champions.loaded["tank"].model,
        {"records": columns(PAST)},
    )
    answer = client.post("/areas/tank/what-if", json=body | {"plans": {"a": "valve=+2", "b": columns(PLAN)}}).json()
    assert numbers(answer["forecasts"]) == numbers(model.what_if({"a": "valve=+2", "b": PLAN}, records=PAST).forecasts)
    answer = client.post("/areas/tank/recommend", json=body | {"goals": ["level=110"], "rates": ["valve=30"]}).json()
    expected = model.recommend("level=110", rates="valve=30", records=PAST)
    assert [row["valve"] for row in answer["plan"]] == expected.plan["valve"].tolist() and answer["met"] == expected.met
    assert answer["chance"] == expected.chance
    gains = [row["gain"] for row in client.get("/areas/tank/responses").json()["responses"]]
    assert gains == model.responses().table["gain"].tolist() == pytest.approx([2, 0.1], rel=0.1)
    refused = client.post("/areas/tank/recommend", json=body | {"goals": ["levl=1"]})
    assert refused.status_code == 422 and "Did you mean 'level'" in refused.json()["detail"]
    assert "It is the champion" in client.get("/areas/tank/report").text
    assert client_for(champions, TOKEN).get("/areas/tank/report").status_code == 401


def test_callers_are_checked(champions):
    client = client_for(champions, TOKEN)
    given = [{}, {"authorization": "Bearer wrong"}, {"authorization": f"Bearer {TOKEN}"}]
    assert [client.get("/areas", headers=headers).status_code for headers in given] == [401, 401, 200]
    assert client.post(ROUTE, json={}).status_code == 401
    assert client.get("/health").json() == {"status": "ok"}
    assert client_for(champions).get("/areas", headers={"host": "plant.example"}).status_code == 403


def test_the_docs_describe_the_routes_and_load_nothing(champions):
    client = client_for(champions)
    assert "/areas/{area}/forecast" in client.get("/openapi.json").json()["paths"]
    page = client.get("/docs").text
    assert "://" not in page and all(client.get(path).is_success for path in re.findall(r'(?:src|href)="(.*?)"', page))
    assert client.get("/areas").json()["tank"]["champion"]["planned"] == ["valve"]
    assert "Did you mean 'tank'" in client.post("/areas/tanks/forecast", json={}).json()["detail"]


def test_a_champion_that_does_not_load_leaves_the_last_one_answering(works):
    champions = ModelCache([works.area])
    client = client_for(champions)
    assert "no champion" in client.post(ROUTE, json={}).json()["detail"]
    works.add_champion(strong())
    champions.refresh()
    broken = works.store.client.create_model_version(works.name, works.folder.as_uri())
    works.store.client.set_registered_model_alias(works.name, "champion", broken.version)
    champions.refresh()
    assert client.post(ROUTE, json={"records": columns(PAST)}).json()["version"] == 1
    assert client.get("/health").json() == {"status": "degraded"}
    assert "version 2" in client.get("/areas").json()["tank"]["problem"]


def test_while_the_store_is_out_forecasts_go_on_and_the_report_says_why_it_cannot(works, monkeypatch):
    monkeypatch.setenv("PLANTCAST_HOME", str(works.folder / "home"))
    works = Works(works.folder, works.folder / "home")
    works.add_champion(strong())
    champions = ModelCache([works.area])
    champions.refresh()
    with closing(sqlite3.connect(works.home / "mlflow.db")) as database:
        database.execute("alter table registered_models rename to out_of_reach")
    champions.refresh()
    client = client_for(champions)
    assert client.post(ROUTE, json={"records": columns(PAST)}).json()["version"] == 1
    refused = client.get("/areas/tank/report")
    assert refused.status_code == 503 and "needs MLflow" in refused.json()["detail"]


@pytest.mark.parametrize("token", ["", "short"])
def test_an_open_address_needs_a_token(works, token, commands):
    result = commands.run(works.home, "serve", works.file, "--host", "0.0.0.0", PLANTCAST_TOKEN=token)
    assert result.returncode == 1 and "PLANTCAST_TOKEN" in result.stderr


def test_serve_follows_a_promotion_and_a_rollback_and_drops_nothing(works):
    works.add_champion(weak())
    works.register(strong())
    expected = {number: numbers(forecast(model[0], PAST).table) for number, model in ((1, weak()), (2, strong()))}
    log, stop, seen = works.folder / "serve.log", threading.Event(), [[], []]

    def ask(versions):
        with httpx.Client(headers={"authorization": f"Bearer {TOKEN}"}, trust_env=False, timeout=120) as client:
            while not stop.is_set():
                answer = client.post(address + ROUTE, json={"records": columns(PAST)}).raise_for_status().json()
                assert numbers(answer["forecast"]) == expected[answer["version"]]
                if versions[-1:] != [answer["version"]]:
                    versions.append(answer["version"])

    def all_saw(versions):
        wait_until(lambda: seen == [versions] * 2 or any(each.done() for each in askers))

    command = ("plantcast", "serve", works.file, "--port", 0, "--poll", 0.1)
    with running(works.home, log, "Ctrl-C", *command, PLANTCAST_TOKEN=TOKEN) as address, ThreadPoolExecutor() as pool:
        askers = [pool.submit(ask, versions) for versions in seen]
        try:
            all_saw([1])
            works.force("better")
            all_saw([1, 2])
            rollback(works.area)
            all_saw([1, 2, 1])
        finally:
            stop.set()
        assert [each.result() for each in askers] == [None] * 2
    assert seen == [[1, 2, 1]] * 2
    assert address.startswith("http://127.0.0.1:") and TOKEN not in log.read_text() and "Trace" not in log.read_text()


def test_plain_mlflow_gives_the_numbers_of_the_forecast_command(works, commands):
    works.add_champion(strong())
    past = PAST.assign(pumps=PAST["pumps"].astype("Int64").mask(PAST.index == PAST.index[-2]))
    works.write(past)
    plan, out = works.folder / "plan.csv", works.folder / "out.csv"
    PLAN.to_csv(plan)
    assert commands.run(works.home, "forecast", works.file, "--plan", plan, "--out", out).returncode == 0
    expected, body = numbers(pd.read_csv(out, float_precision="round_trip")), columns(pd.concat([past, PLAN]))

    works.store.make_default()
    uri = f"models:/{works.name}@champion"
    loaded = mlflow.pyfunc.load_model(uri)
    assert numbers(loaded.predict(pd.DataFrame(body))) == expected
    for hold in (False, True):
        assert commands.run(works.home, "forecast", works.file, "--out", out, *["--hold"] * hold).returncode == 0
        table = loaded.predict(pd.DataFrame(columns(past)), params={"hold": hold})
        assert numbers(table) == numbers(pd.read_csv(out, float_precision="round_trip"))
        assert ("run as usual" in table.attrs["notes"][0]) != hold
    raw = PAST.assign(**{"level.Quality": 192}).rename(columns={"feed": "FEED"})
    raw.loc[raw.index[-2:], ["level", "level.Quality"]] = raw["level"].iloc[-3] + 9, 24
    long = raw.drop(columns="level.Quality").reset_index().melt("time", var_name="tag").assign(quality="Good")
    long.loc[len(raw) - 2 : len(raw) - 1, "quality"] = "Bad"
    works.write(raw)
    assert commands.run(works.home, "forecast", works.file, "--out", out).returncode == 0
    for table in (raw, long, columns(raw)):
        assert numbers(loaded.predict(table)) == numbers(pd.read_csv(out, float_precision="round_trip"))
    assert not re.search("plantcast|torch", Path(mlflow.pyfunc.get_model_dependencies(uri)).read_text())

    with listen(0) as free:
        port = free.getsockname()[1]
    command = ("mlflow", "models", "serve", "-m", uri, "--env-manager", "local", "--host", "127.0.0.1", "--port", port)
    with running(works.home, works.folder / "log", "Uvicorn running", *command, MLFLOW_TRACKING_URI=works.store.uri):
        split = {"dataframe_split": {"columns": list(body), "data": list(zip(*body.values(), strict=True))}}
        answer = httpx.post(f"http://127.0.0.1:{port}/invocations", json=split, trust_env=False, timeout=120)
    assert numbers(answer.raise_for_status().json()["predictions"]) == expected
