from contextlib import suppress
from pathlib import Path

import pytest

from plantcast.app.areas import open_area
from plantcast.config.loader import load_plant
from plantcast.errors import ConfigError

AREA = "    source: data/a.csv\n    time: date\n    step: 1D\n    horizon: 60\n    targets: [F45]\n"


def load(folder, extra="", area=AREA, top="", name="a"):
    path = folder / "plant.yaml"
    path.write_text(f"plant: urals\n{top}areas:\n  {name}:\n{area}{extra}")
    return load_plant(path)


def test_the_required_keys_are_enough(tmp_path):
    plant = load(tmp_path)
    assert (plant.area("a").horizon, plant.area("a").planned, open_area(tmp_path / "plant.yaml").model_name) == (
        60,
        (),
        "urals-a",
    )


def test_an_area_overrides_defaults_key_by_key(tmp_path):
    area = load(tmp_path, "    search: {trials: 5}\n", top="defaults:\n  search: {trials: 9, sampler: paper}\n").area(
        "a"
    )
    assert (area.search.trials, area.search.sampler) == (5, "paper")


def test_two_areas_cannot_write_one_forecast_file(tmp_path):
    shared = {"area": f"{AREA}  b:\n{AREA}", "top": "defaults:\n  schedule: {out: latest.csv}\n"}
    with pytest.raises(ConfigError, match="a and b would replace each other's forecast in latest"):
        load(tmp_path, **shared)
    assert load(tmp_path, "    schedule: {out: b.csv}\n", **shared).area("b").schedule.out == Path("b.csv")


def test_tag_names_that_yaml_would_convert_stay_text(tmp_path):
    assert load(tmp_path, "    controls: [NO, 010, 1.50, on]\n").area("a").controls == ("NO", "010", "1.50", "on")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"extra": "    control: [Q]\n"}, "unknown key 'control'. Did you mean 'controls'?"),
        ({"extra": "    search: {trails: 3}\n"}, "Did you mean 'trials'?"),
        ({"extra": "    controls: [F45]\n"}, "listed twice: F45"),
        ({"extra": "    horizon: 30\n"}, "'horizon' is given twice"),
        ({"extra": "    tags: {F45: {delay: 2}}\n"}, "not a delay"),
        ({"extra": "    tags: {F45: {limits: [9, 1]}}\n"}, "lowest, highest"),
        ({"extra": "    timezone: Mars/Olympus\n"}, "not a time zone"),
        ({"extra": "    preset: gibsite-area6\n"}, "Did you mean 'gibbsite-area6'?"),
        ({"extra": "    known: [A\n"}, "not valid YAML"),
        ({"extra": "    known: " + "[" * 5000 + "\n"}, "nested too deeply"),
        ({"area": AREA.replace("1D", "daily")}, "'daily' is not a step"),
        ({"area": AREA.replace("60", "-1")}, "horizon"),
        ({"area": AREA.replace("    source: data/a.csv\n", "")}, "areas.a.source is required"),
        ({"extra": "    schedule: {train: 0 2 * * 5L}\n"}, "not a cron schedule"),
        ({"name": "a/b"}, "a name goes into MLflow"),
    ],
)
def test_a_mistake_is_named(tmp_path, change, message):
    with pytest.raises(ConfigError) as error:
        load(tmp_path, **change)
    assert message in str(error.value)


@pytest.mark.parametrize(
    "cron", ["0 2 * * SAT-SUN", "0 22-6 * * *", "0 2 L * *", "0 2 * * L5", "0 2 * * 5L", "R 2 * * *"]
)
def test_a_cron_schedule_loads_if_prefect_takes_it(tmp_path, cron):
    from prefect.client.schemas.schedules import CronSchedule

    def is_taken(attempt):
        with suppress(ValueError, ConfigError):
            return bool(attempt())
        return False

    ours = is_taken(lambda: load(tmp_path, f"    schedule: {{train: '{cron}'}}\n"))
    assert ours == is_taken(lambda: CronSchedule(cron=cron))


def test_aliases_that_multiply_are_refused(tmp_path):
    tags = ", ".join(f"t{number}: *rules" for number in range(2000))
    top = f"defaults:\n  tags: {{first: &rules {{unit: m}}, {tags}}}\n"
    areas = "".join(f"  b{number}: *area\n" for number in range(2000))
    with pytest.raises(ConfigError, match="over 1,000,000 values"):
        load(tmp_path, areas, area="    &area\n" + AREA, top=top)


def test_an_unknown_area_suggests_the_nearest(tmp_path):
    with pytest.raises(ConfigError, match="Did you mean 'area6'"):
        load(tmp_path, name="area6").area("aera6")


@pytest.mark.parametrize(("name", "targets"), [("gibbsite", [3, 3, 3, 1]), ("salt", [12])])
def test_the_demo_plant_files_load(name, targets):
    plant = load_plant(Path(__file__).parents[1] / "conf" / f"{name}.yaml")
    assert [len(area.targets) for area in plant.areas.values()] == targets
