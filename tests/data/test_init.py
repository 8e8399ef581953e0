import json
from importlib.resources import files

import jsonschema
import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.signal import lfilter
from typer.testing import CliRunner

from plantcast.app.files import write_plant_file
from plantcast.config import Reading
from plantcast.config.loader import load_plant, plant_schema
from plantcast.data.table import read_area
from plantcast.errors import ConfigError
from plantcast_flows.cli import app
from plants import tank

RECORDS = tank(60).astype(float)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output


def test_read_writes_tidy_records_and_says_what_it_set_aside(tmp_path):
    (tmp_path / "a.csv").write_text("Date;=x;mode;dead\n14.01.2024 08:00;2,5;auto;Bad\n13.01.2024;-9999;hand;Bad\n")
    shown = run("read", "a.csv", "--out", "tidy.csv")
    assert (tmp_path / "tidy.csv").read_text() == "time,'=x,dead\n2024-01-13T00:00:00,,\n2024-01-14T08:00:00,2.5,\n"
    assert "Set aside 'mode'" in shown
    assert "-9999 as a likely missing-value code" in shown


def test_read_does_not_overwrite_a_file_of_its_glob(tmp_path):
    RECORDS.to_csv("a.csv")
    assert "is an input and would be overwritten. Choose another --out." in run("read", "*.csv", "--out", "a.csv")
    assert "not a time zone" in run("read", "a.csv", "--timezone", "Berlin")


def test_init_flags_codes_copies_and_constants(tmp_path):
    records = RECORDS.assign(twin=RECORDS["level"], still=4, number=range(60))
    records.iloc[3, 3] = -9999
    records.to_csv("works.csv")
    run("init", "works.csv")
    text = (tmp_path / "plant.yaml").read_text()
    for finding in ("'twin' is a copy of 'level'", "'still' is constant at 4", "Took -9999", "#   valve  "):
        assert finding in text
    with pytest.raises(ConfigError, match="targets: name at least one"):
        load_plant(tmp_path / "plant.yaml")
    (tmp_path / "plant.yaml").write_text(text.replace("targets: []", "targets: [level]"))
    area = load_plant(tmp_path / "plant.yaml").area("main")
    assert (area.step, area.ignore) == ("1h", ("twin", "still", "number"))
    assert "not overwritten" in run("init", "works.csv")


@pytest.mark.parametrize("name", ["NO", "null", "010", "a: b # c", "[x], 'y'", "*温度\x85°C"])
def test_the_plant_file_reads_its_sources_whatever_the_tags_are_called(tmp_path, name):
    RECORDS.drop(columns="purity").to_csv("dcs #1.csv")
    lab = RECORDS["purity"][::8].rename(name).rename_axis("Sampled")
    lab.to_csv("lab.csv", date_format="%d/%m/%Y %H:%M")
    (tmp_path / "conf").mkdir()
    run("init", "dcs #1.csv", "lab.csv", "--target", name, "--control", "VALVE", "--day-first", "--out", "conf/p.yaml")
    table = read_area(load_plant(tmp_path / "conf/p.yaml").area("main"))
    assert table.schema.controls == ("valve",)
    pd.testing.assert_series_equal(table.values.iloc[:, 0].dropna(), lab, check_names=False, check_freq=False)
    text = (tmp_path / "conf/p.yaml").read_text()
    schema = json.loads((tmp_path / "conf" / text.partition("$schema=")[2].partition("\n")[0]).read_text())
    jsonschema.validate(yaml.safe_load(text), schema)


@pytest.mark.parametrize("name", ["gibbsite", "salt"])
def test_the_schema_passes_the_demo_plants_and_flags_a_typo(name):
    plant = yaml.safe_load(files("plantcast_conf").joinpath(f"{name}.yaml").read_text())
    assert json.loads(run("schema")) == plant_schema()
    jsonschema.validate(plant, plant_schema())
    with pytest.raises(jsonschema.ValidationError, match="horizn"):
        jsonschema.validate(plant | {"defaults": {"horizn": 3}}, plant_schema())


@pytest.mark.parametrize(("pole", "every", "horizons"), [(0.5, 1, [4]), (0.98, 1, [24, 36, 48]), (0.5, 12, [12])])
def test_the_horizon_follows_the_data_and_a_sparse_target_is_offered_a_soft_sensor(tmp_path, pole, every, horizons):
    records = tank(4000).assign(level=lfilter([1], [1, -pole], np.random.default_rng(0).normal(size=4000)))
    records.assign(level=records["level"][::every]).to_csv(tmp_path / "data.csv")
    roles = {"targets": ["level"], "controls": []}
    findings = write_plant_file([tmp_path / "data.csv"], Reading(), roles, tmp_path / "plant.yaml")
    assert load_plant(tmp_path / "plant.yaml").areas["main"].horizon in horizons
    assert any("soft sensor" in line for line in findings) == (every > 1)
