# ruff: noqa: F811
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import plantcast
from guard_plants import hours
from plantcast.app.agreement import SETTINGS_TAG, settings_digests
from plantcast.app.areas import open_area
from plantcast.app.files import write_plant_file
from plantcast.app.monitoring import check_health
from plantcast.app.ownership import OWNER_TAG
from plantcast.app.promotion import rollback
from plantcast.app.status import area_status
from plantcast.config import Reading
from plantcast.errors import DataError, ModelError
from plantcast.registry.runs import write_artifact
from plantcast.serving.model_cache import ModelCache
from plants import HORIZON, fit, make_table, tank
from production import PINNED, RECORDS, strong, works  # noqa: F401

PAST = RECORDS[:800].astype(float)
PLAN = pd.DataFrame({"valve": 75.0}, RECORDS.index[800 : 800 + HORIZON])


def test_edits_that_need_no_training_apply_at_once(works):
    works.add_champion(strong())
    cache = ModelCache([works.area])
    cache.refresh()
    records = PAST.copy()
    records.iloc[-1, 0] = 77.0
    works.write(
        records, tags={"valve": {"limits": [10, 70]}, "level": {"missing": [77]}, "purity": {"limits": [80, 87]}}
    )
    cache.refresh()
    for model in (plantcast.open_model(works.file), cache.loaded["tank"].model):
        with pytest.raises(DataError, match="outside its limits of 10 to 70"):
            model.forecast(PLAN)
        table = model.forecast().table
        assert table["forecast"][0] == pytest.approx(PAST["level"].iloc[-1], abs=4)
        assert table.query("tag == 'purity'")["upper"].max() <= 87 and "train_again" not in set(table["status"])
    assert area_status(works.area)["health"] == "not monitored"


def test_other_edits_ask_for_a_new_training(works):
    works.add_champion(strong())
    works.registered.set_tag(SETTINGS_TAG, settings_digests(works.area.config), 1)
    for keys in ({"horizon": 9}, {"targets": ["level"]}, {"interval": 0.9}, {"controls": [], "known": ["valve"]}):
        works.write(PAST, **keys)
        status, (table, notes) = area_status(works.area), plantcast.open_model(works.file).forecast()
        assert status["health"] == "train again" and f"`{next(iter(keys))}`" in status["notes"][0]
        assert set(table["status"]) == {"train_again"} and status["notes"][0] in notes
    with pytest.raises(ModelError, match="No plan is recommended"):
        plantcast.open_model(works.file).recommend("level=100")
    for keys in ({"step": "2h"}, {"timezone": "Asia/Tokyo"}, {"tags": {"level": {"delay": "3h"}}}):
        works.write(PAST, **keys)
        assert area_status(works.area)["health"] == "train again"
        with pytest.raises(ModelError, match="would misread these records"):
            plantcast.open_model(works.file).forecast()


def test_the_gate_gives_a_leaky_champion_no_more_than_its_challenger(works):
    level = 50 + np.random.default_rng(0).normal(size=1500).cumsum()
    records = pd.DataFrame(
        {"level": level, "lab": np.interp(np.arange(1500), np.arange(0, 1500, 8), level[::8])}, hours(1500)
    )
    keys = {"targets": ["level"], "controls": []}
    works.write(records, **keys)
    works.add_champion(fit(records[:900], **keys, **PINNED, tags={"lab": {"interpolated": False}}))
    works.register(fit(records[:900], **keys, **PINNED))
    assert works.promote()[-1].evidence["relative_mae"]["champion"]["level"] < 1.02


def test_a_mistyped_year_sets_neither_the_origin_nor_the_end_of_the_fit(works):
    records = PAST.rename(index={PAST.index[500]: PAST.index[500].replace(year=2025)}).sort_index()
    table = make_table(records)
    assert table.values.index[-1] == PAST.index[-1] and "far ahead" in table.notes[0]
    works.add_champion(strong())
    works.write(records)
    table, notes = plantcast.open_model(works.file).forecast()
    assert set(table["origin"]) == {PAST.index[-1]} and set(table["status"]) == {"bad_time"}
    assert any("2025-01-21" in note for note in notes)
    assert check_health(works.area).latest_record == PAST.index[-1].isoformat()


def test_a_stale_alarm_of_a_few_hours_points_to_the_time_zone(works):
    works.add_champion(strong())
    works.write(PAST.set_axis(PAST.index + (pd.Timestamp.now().floor("h") - pd.Timedelta("6h") - PAST.index[-1])))
    (stale,) = (check for check in check_health(works.area).checks if check.name == "stale")
    assert stale.state == "alarm" and "set `timezone`" in stale.message


@pytest.mark.parametrize("is_format_1", [False, True])
def test_two_plant_files_with_the_same_names_share_no_model(works, tmp_path_factory, is_format_1):
    works.add_champion(strong())
    if is_format_1:
        settings = yaml.safe_dump(works.area.config.model_dump(mode="json"))
        write_artifact(
            works.store, works.registered.find(1).run_id, "config.yaml", lambda file: file.write_text(settings)
        )
    else:
        works.registered.set_tag(OWNER_TAG, str(works.file))
    south = tmp_path_factory.mktemp("south")
    shutil.copy(works.file, south)
    PAST.to_csv(south / "tank.csv")
    assert plantcast.open_model(south / "plant.yaml").version == 1  # a later export of the same plant
    tank(seed=1).to_csv(south / "tank.csv")
    with pytest.raises(ModelError, match=f"has no model: .* belongs to {works.file}"):
        plantcast.open_model(south / "plant.yaml")
    assert area_status(open_area(south / "plant.yaml"))["health"] == "no model"
    assert plantcast.open_model(works.file).version == 1
    works.file.unlink()  # so it was moved, and not copied
    assert plantcast.open_model(south / "plant.yaml").version == 1


def test_init_gives_each_plant_its_own_name_and_finds_a_scaled_copy(tmp_path):
    names = set()
    for folder in (tmp_path / "north", tmp_path / "south"):
        folder.mkdir()
        PAST.assign(ppm=1e4 * PAST["purity"]).to_csv(folder / "export.csv")
        roles = {"targets": ["purity"], "controls": []}
        findings = write_plant_file([folder / "export.csv"], Reading(), roles, folder / "plant.yaml")
        names.add(open_area(folder / "plant.yaml").model_name)
    assert len(names) == 2 and "'ppm' is a copy of 'purity'." in findings


def test_rollback_does_not_move_to_a_model_that_cannot_load(works):
    works.add_champion(strong())
    works.add_champion(strong())
    uri = works.store.client.get_model_version_download_uri(works.name, "1")
    Path(works.store.artifacts(uri).artifact_dir, "artifacts", "forecaster", "weights.safetensors").write_bytes(b"cut")
    with pytest.raises(ModelError, match="damaged"):
        rollback(works.area)
    assert area_status(works.area)["champion"] == 2
