import sqlite3
import traceback
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import yaml

from plantcast.config.loader import load_plant
from plantcast.data import secrets
from plantcast.data.reading.file_changes import read_whole
from plantcast.data.sources import read_source
from plantcast.data.table import read_area
from plantcast.data.writing import check_output
from plantcast.errors import ConfigError, DataError
from plants import KEYS, tank

RECORDS = tank(48).astype(float)


@pytest.fixture
def area(tmp_path):
    def area(source, **keys):
        content = {"plant": "works", "areas": {"one": KEYS | {"source": source} | keys}}
        (tmp_path / "plant.yaml").write_text(yaml.safe_dump(content))
        return load_plant(tmp_path / "plant.yaml").area("one")

    return area


@pytest.fixture
def database(tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "plant.db")) as connection:
        RECORDS.to_sql('odd "name"; --', connection)
        RECORDS.melt(var_name="tag", ignore_index=False).to_sql("history", connection)
    monkeypatch.setenv("PLANT_DB", f"sqlite:///{tmp_path}/plant.db")
    return tmp_path / "plant.db"


@pytest.mark.parametrize(
    "keys",
    [{"table": 'odd "name"; --'}, {"table": "main.history"}, {"query": "SELECT * FROM history WHERE tag != ':x %'"}],
)
def test_a_table_or_a_query(area, database, keys):
    pd.testing.assert_frame_equal(read_source(area({"url_env": "PLANT_DB"} | keys)).values, RECORDS, check_freq=False)


def test_a_secret_comes_from_the_installed_store(area, database, monkeypatch):
    monkeypatch.setattr(secrets, "_stores", [{"plant-db": f"sqlite:///{database}"}.get])
    given = area({"url_secret": "plant-db", "table": "history"})
    assert read_source(given).values.shape == RECORDS.shape
    assert "sqlite" not in given.model_dump_json()


def test_a_query_cannot_write(area, database):
    before = database.read_bytes()
    with pytest.raises(DataError, match="readonly"):
        read_source(area({"url_env": "PLANT_DB", "query": "DROP TABLE history"}))
    assert database.read_bytes() == before


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("hunter2", "no SQLAlchemy URL"),
        ("nosuch://anna:hunter2@localhost/plant", "no SQLAlchemy URL"),
        ("sqlite:///hunter2.db", "does not exist"),
    ],
)
def test_a_bad_url_is_not_shown(area, monkeypatch, url, cause):
    monkeypatch.setenv("PLANT_DB", url)
    with pytest.raises(DataError, match=cause) as caught:
        read_source(area({"url_env": "PLANT_DB", "table": "history"}))
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


URL = "postgresql://anna:hunter2@localhost/plant"


@pytest.mark.parametrize("source", [URL, [URL], {"path": URL}, {"url": URL}, {"url_env": URL, "table": "history"}])
def test_a_url_in_the_plant_file_is_refused_and_not_shown(area, source):
    with pytest.raises(ConfigError, match="url") as caught:
        area(source)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({"url_env": "UNSET_PLANT_DB", "table": "history"}, "UNSET_PLANT_DB is not set"),
        ({"url_env": "PLANT_DB"}, "either `table` or `query`"),
        ([{"path": "a.csv", "shet": "x"}], "source.0: unknown key 'shet'. Did you mean 'sheet'"),
    ],
)
def test_mistakes_in_a_source(area, source, cause):
    with pytest.raises(ConfigError, match=cause):
        read_source(area(source))


def test_minute_data_and_lab_results_meet_on_the_step_without_looking_ahead(area, tmp_path):
    minutes = pd.date_range("2024-07-01 00:01", "2024-07-01 06:00", freq="min", name="time")
    scans = pd.DataFrame({"level": np.arange(1.0, 361), "valve": 1}, minutes)
    scans.drop(minutes[180:240]).to_csv(tmp_path / "dcs.csv")
    (tmp_path / "lab.csv").write_text("Sampled;Purity\n01.07.2024 03:01;90,5\n01.07.2024 07:00;91,5\n")
    lab = {"path": "lab.csv", "time": "sampled", "timezone": "Europe/Berlin", "day_first": True}
    given = area(["dcs.csv", lab], timezone="UTC", tags={"purity": {"delay": "90min"}})
    table = read_area(given)
    np.testing.assert_equal(table.values["level"].to_numpy(), [30.5, 90.5, 150.5, np.nan, 270.5, 330.5])
    np.testing.assert_equal(table.values["purity"].to_numpy(), [np.nan, 90.5, np.nan, np.nan, 91.5, np.nan])
    assert table.schema.delays.tolist() == [0, 2, 0]
    assert not len(table.repeated_times)
    with pytest.raises(ConfigError, match="is an input"):
        check_output(tmp_path / "lab.csv", [given.source])


@pytest.mark.parametrize("stamp", ["2024-01-01T05:00Z", "1704085200"])
def test_local_times_are_not_taken_for_utc(area, tmp_path, stamp):
    RECORDS.to_csv(tmp_path / "dcs.csv")
    (tmp_path / "lab.csv").write_text(f"time,ash\n{stamp},1\n")
    with pytest.raises(DataError, match=r"dcs\.csv: .*`timezone`"):
        read_source(area(["dcs.csv", "lab.csv"]))


def test_one_source_may_continue_another_but_not_contradict_it(area, tmp_path):
    RECORDS[:30].to_csv(tmp_path / "old.csv")
    RECORDS[20:].to_csv(tmp_path / "new.csv")
    (RECORDS[["level"]] + 1).to_csv(tmp_path / "lab.csv")
    pd.testing.assert_frame_equal(read_source(area(["old.csv", "new.csv"])).values, RECORDS, check_freq=False)
    with pytest.raises(DataError, match=r"'level' different values.*`prefix`"):
        read_source(area(["old.csv", "lab.csv"]))
    assert "lab level" in read_source(area(["old.csv", {"path": "lab.csv", "prefix": "lab "}])).values


def test_clock_changes_lose_no_hour_and_a_conflict_is_reported(area, tmp_path):
    true = pd.date_range("2023-10-28", "2024-04-01", freq="h", tz="Europe/Berlin", name="time")
    records = tank(len(true)).set_axis(true.tz_localize(None))
    pd.concat([records[:101], records[100:101] + 2, records[101:]]).to_csv(tmp_path / "dcs.csv")
    table = read_area(area("dcs.csv", timezone="Europe/Berlin"))
    assert table.values.index.equals(true)
    np.testing.assert_allclose(np.delete(table.values["level"], 100), np.delete(records["level"], 100))
    assert table.conflicting_times.tolist() == [true[100]]


@pytest.mark.parametrize("written", ["", "12"])
def test_a_file_that_grows_while_it_is_read_is_read_again(tmp_path, written):
    (file := tmp_path / "export.csv").write_text(written)

    def read():
        text = file.read_text()
        file.write_text("123.4")
        if not text:
            raise DataError("The file is empty.")
        return text

    assert read_whole(file, read) == "123.4"
