import numpy as np
import pandas as pd
import pytest

import plantcast
from plantcast.comparison.rivals import open_rivals
from plantcast.errors import ConfigError, DataError, ModelError
from plants import KEYS, LIGHT, QUICK, cli, tank, write_plant

SMALL = {key: value for key, value in (KEYS | QUICK | LIGHT).items() if key != "time"} | {
    "trials": 1,
    "progress": False,
}
RECORDS = tank(700)


@pytest.fixture(scope="module")
def tiny_chronos(tmp_path_factory):
    """Chronos-2's own class with random weights, so that no test downloads anything."""
    from chronos.chronos2 import Chronos2CoreConfig, Chronos2Model

    forecasting = {"context_length": 1024, "output_patch_size": 16, "input_patch_size": 16, "input_patch_stride": 16}
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
    config = Chronos2CoreConfig(
        **sizes, chronos_config=forecasting | {"use_reg_token": True, "quantiles": [each / 10 for each in range(1, 10)]}
    )
    Chronos2Model(config).save_pretrained(folder := tmp_path_factory.mktemp("chronos"))
    return folder


@pytest.fixture(scope="module")
def evaluated(tiny_chronos):
    seen = []

    def oracle(history, plan):
        seen.append((history, plan))
        return RECORDS.loc[plan.index, ["feed", "level"]]

    rivals = ["lightgbm", f"chronos-2={tiny_chronos}", oracle]
    keys = SMALL | {"tags": {"level": {"delay": "2h", "transform": "log"}}}
    return plantcast.evaluate(RECORDS, rivals=rivals, folds=2, origins=40, **keys), seen


def test_every_model_is_scored_on_the_same_origins_and_tested_against_plantcast(evaluated):
    evaluation, _ = evaluated
    table = evaluation.table.set_index("model")
    assert set(table.index) == {
        "plantcast",
        "persistence",
        "seasonal-naive",
        "ridge",
        "lightgbm",
        "chronos-2",
        "oracle",
    }
    assert evaluation.forecasts.groupby("model").size().unique().tolist() == [40 * 6]
    assert table["relative_mae"][["oracle", "persistence"]].tolist() == pytest.approx([0, 1], abs=1e-6)
    assert table["relative_mae"][["plantcast", "ridge", "lightgbm"]].max() < 0.4
    assert table["verdict"][["oracle", "persistence"]].tolist() == ["Plantcast is worse", "Plantcast is better"]
    assert set(table["coverage"].dropna().index) == {"plantcast", "chronos-2"}
    assert evaluation.by_step.query("model == 'plantcast'")["step"].tolist() == [1, 2, 3, 4, 5, 6]
    assert [len(panel.lines) for panel in evaluation.plot().axes] == [7, 7]


def test_a_rival_sees_plant_units_the_plan_and_no_result_that_is_still_at_the_lab(evaluated):
    history, plan = evaluated[1][0]
    assert (list(plan), plan.index[0] - history.index[-1]) == (["valve"], pd.Timedelta("1h"))
    assert history["level"].iloc[-2:].isna().all()
    assert history["level"].iloc[-3] == pytest.approx(RECORDS["level"][history.index[-3]])


def test_later_records_change_no_earlier_forecast():
    changed = RECORDS.copy()
    changed.iloc[620:, [0, 1, 3]] *= 1.3
    tables = (plantcast.evaluate(each, folds=1, no_plan=True, **SMALL).forecasts for each in (RECORDS, changed))
    first, second = (table.loc[table["origin"] < RECORDS.index[620], ["model", "forecast"]] for table in tables)
    pd.testing.assert_frame_equal(first.reset_index(drop=True), second.reset_index(drop=True))


def test_a_fold_in_a_shutdown_and_a_target_that_stands_still_do_not_spoil_the_verdict():
    records = RECORDS.assign(purity=RECORDS["purity"].where(np.arange(700) < 480, 90))
    keys = {"targets": ["level", "purity"], "exclude": [[str(each) for each in RECORDS.index[[585, 699]]]]}
    evaluation = plantcast.evaluate(records, folds=2, **SMALL | keys)
    assert evaluation.by_fold["fold"].unique().tolist() == [1]
    assert evaluation.table.set_index("model")["verdict"]["persistence"] == "Plantcast is better"
    assert "purity" in evaluation.notes[-1]


def test_seasonal_naive_finds_its_period_and_a_soft_sensor_can_be_evaluated():
    records = RECORDS.assign(level=np.resize(RECORDS["level"].iloc[:35], 700))
    table = plantcast.evaluate(records, folds=1, **SMALL).table.set_index("model")
    assert table["relative_mae"]["seasonal-naive"] < 1e-4
    sampled = RECORDS.assign(level=RECORDS["level"].where(np.arange(700) % 4 == 0))
    table = plantcast.evaluate(sampled, folds=1, rivals="lightgbm", **SMALL | {"horizon": 0}).table.set_index("model")
    assert table["relative_mae"][["plantcast", "ridge", "lightgbm"]].max() < 0.6


@pytest.mark.parametrize(
    ("rival", "message"),
    [
        ("lightgmb", "Did you mean .*lightgbm"),
        ("missing.py:f", "Cannot load the rival missing.py:f: No such file"),
        ("math:pi", "not a function"),
        ("chronos-2=nowhere", "no config.json"),
    ],
)
def test_a_rival_that_cannot_be_loaded_is_named(rival, message):
    with pytest.raises(ConfigError, match=message):
        open_rivals([rival])


def test_a_wrong_answer_and_too_many_folds_are_named():
    with pytest.raises(ModelError, match=r"The rival short, at .* must return 6 rows"):
        plantcast.evaluate(RECORDS, rivals={"short": lambda history, plan: [1, 2]}, folds=1, **SMALL)
    with pytest.raises(DataError, match="fewer `folds=`"):
        plantcast.evaluate(RECORDS, folds=50, **SMALL)


@pytest.mark.slow
def test_the_commands_log_sibling_runs_and_register_nothing(tmp_path):
    from mlflow import MlflowClient

    plant, home = write_plant(tmp_path, {"tank": RECORDS}, **LIGHT), tmp_path / "home"
    (tmp_path / "mine.py").write_text("def mean(history, plan):\n    return [history['level'].mean()] * len(plan)\n")
    files = "--plot", tmp_path / "plot.png", "--out", tmp_path / "table.csv"
    done = cli(home, "evaluate", plant, "--folds", 1, "--trials", 1, "--rival", f"{tmp_path}/mine.py:mean", *files)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Plantcast is better" in done.stdout
    assert (tmp_path / "plot.png").stat().st_size > 10_000
    tried = cli(home, "train", plant, "--trials", 1, "--no-register")
    assert (tried.returncode, "not registered" in tried.stdout) == (0, True), tried.stdout + tried.stderr

    client = MlflowClient(*[f"sqlite:///{home}/mlflow.db"] * 2)
    runs = client.search_runs([client.get_experiment_by_name("works").experiment_id], "tags.model != ''")
    logged = {run.info.run_name: run.data.metrics["relative_mae"] for run in runs}
    assert logged == pytest.approx(pd.read_csv(tmp_path / "table.csv").set_index("model")["relative_mae"].to_dict())
    assert len({run.data.tags["mlflow.parentRunId"] for run in runs}) == 1
    assert not client.search_registered_models()
