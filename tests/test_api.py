# ruff: noqa: F811
"""The Python API, as the README and docs/python.md show it."""

import pickle
import re
import subprocess
import sys
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest

import plantcast
from plantcast.errors import ConfigError, DataError, ModelError
from plantcast.registry.packaging import REQUIREMENTS
from plantcast.registry.runs import child_runs, training_runs
from plants import HORIZON, QUICK, cli, cli_environment, tank
from production import works  # noqa: F401

RECORDS = tank(760).round(4)
KEYS = {"targets": ["level", "purity"], "controls": ["valve"], "horizon": HORIZON, "progress": False} | QUICK


@pytest.fixture(scope="module")
def model():
    return plantcast.fit(RECORDS[:700], **KEYS)


def python(script, folder):
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, env=cli_environment(folder / "home"), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.slow
def test_the_readmes_example_runs_with_no_store_shows_only_progress_and_restores_the_threads(tmp_path):
    (example,) = re.findall(r"```python\n(.*?)```", Path(__file__).parents[1].joinpath("README.md").read_text(), re.S)
    before = "import sys, torch, threadpoolctl\ntorch.set_num_threads(2)\nthreadpoolctl.threadpool_limits(2)\n"
    after = """
assert torch.get_num_threads() == min(each["num_threads"] for each in threadpoolctl.threadpool_info()) == 2
assert not {"mlflow", "prefect"} & set(sys.modules)
"""
    progress = python(before + example + after, tmp_path).stderr.splitlines()
    assert all(line.startswith("fit ") for line in progress) and "2/2" in "".join(progress)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["forecast.png", "model"]


def test_importing_is_instant_and_a_saved_model_needs_no_training_library(model, tmp_path):
    model.save(tmp_path / "model")
    RECORDS.to_csv(tmp_path / "records.csv")
    script = """
import sys, plantcast
assert not {"numpy", "pandas", "pydantic"} & set(sys.modules)
model = plantcast.load("model")
model.forecast(records="records.csv"), model.report(records="records.csv")
model.recommend("level=110", records="records.csv")
assert not {"torch", "mlflow", "prefect", "optuna", "great_expectations"} & set(sys.modules)
"""
    assert python(script, tmp_path).stderr == ""


def test_a_models_requirements_hold_all_that_its_forecast_imports(model, tmp_path):
    model.save(tmp_path / "model")
    RECORDS.to_csv(tmp_path / "records.csv")
    script = """
import sys, plantcast
plantcast.load("model").forecast(records="records.csv")
print(*(module.__file__ for name, module in sys.modules.items() if name.startswith("plantcast.")), sep="\\n")
"""
    source = "".join(Path(file).read_text() for file in python(script, tmp_path).stdout.splitlines())
    imported = set(re.findall(r"^(?:from|import) (\w+)", source, re.M)) - sys.stdlib_module_names
    assert imported - set(REQUIREMENTS) <= {"dateutil", "llvmlite"}  # pandas and Numba require them


def test_a_time_column_in_a_named_zone_keeps_its_zone():
    records = RECORDS[:300].set_axis(pd.date_range("2023-01-01", periods=300, tz="Europe/Berlin", name="day"))
    table, _ = plantcast.fit(records.reset_index(), **KEYS, trials=1).forecast()
    assert str(table["origin"].iloc[0]) == str(records.index[-1])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda model: model.backtest(RECORDS), "Records go in `records=`"),
        (lambda model: model.backtest(10), "a list of times"),
        (lambda model: model.recommend({"level": 100}), "level=100"),
        (lambda model: plantcast.register("folder", "works", "tank"), "a model from `fit`"),
        (lambda model: plantcast.register(model, "plant.yaml", "tank"), "the names of its plant"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(model, mistake, message):
    with pytest.raises(ConfigError, match=message):
        mistake(model)


@pytest.mark.slow
def test_fit_gives_the_numbers_of_the_train_command(model, works, commands):
    works.write(RECORDS)
    assert commands.run(works.home, "train", works.file, "--until", RECORDS.index[700]).returncode == 0
    trained = plantcast.open_model(works.file, model="challenger")
    assert type(trained) is type(model) is plantcast.Model and trained.scores == model.scores
    pd.testing.assert_frame_equal(trained.backtest().table, model.backtest(records=RECORDS).table, check_exact=True)
    shrunk = trained.summary.metrics["val_relative_mae_shrunk"]
    assert float(works.tags(1)["val_relative_mae"]) == pytest.approx(shrunk, rel=1e-3)


def test_a_messy_file_gives_the_model_of_the_tidy_frame(model, tmp_path):
    messy = RECORDS.set_axis(RECORDS.index.strftime("%d.%m.%Y %H:%M")).rename_axis("Date")[::-1]
    (path := tmp_path / "export.csv").write_text("Tank export\n\n" + messy.to_csv(sep=";", decimal=","))
    other = plantcast.fit(path, until=RECORDS.index[700], **KEYS)
    pd.testing.assert_frame_equal(other.forecast().table, model.forecast(records=RECORDS).table, check_exact=True)


def test_a_loaded_model_answers_as_the_one_that_was_saved(model, tmp_path):
    model.save(str(tmp_path / "new" / "folder"))
    loaded = plantcast.load(str(tmp_path / "new" / "folder"))
    assert loaded.scores == model.scores and loaded.scores["test_relative_mae"] < 0.4
    assert loaded.forecast(records=RECORDS[:700]).table.equals(model.forecast().table)
    page = loaded.report(records=RECORDS)
    assert "It is not registered" in page and "Validation passed" in page and page.count("<img") == 5
    with pytest.raises(ConfigError, match="Pass `records=`"):
        loaded.forecast()
    with pytest.raises(ModelError, match="missing, damaged"):
        plantcast.load(tmp_path)


def test_results_unpack_pickle_and_plot_themselves(model):
    table, notes = forecast = pickle.loads(pickle.dumps(model.forecast()))
    assert len(table) == 2 * HORIZON and isinstance(notes, list)
    backtests = [
        model.backtest(),
        model.backtest(records=RECORDS),
        model.backtest(RECORDS.index[[700, 720]], records=RECORDS),
    ]
    for result in (forecast, *backtests, model.what_if("valve=+2"), model.recommend("level=110")):
        measured, drawn, *_ = result.plot().axes[0].lines
        assert np.isfinite(measured.get_ydata()).sum() > 20 and len(drawn.get_ydata()) == HORIZON


def test_one_call_registers_it_as_a_challenger(model, works):
    assert plantcast.register(model, works.plant_name, "tank") == 1
    (run,) = training_runs(works.store, works.plant_name, "tank")
    assert run.record.metrics["test_relative_mae"] == model.scores["test_relative_mae"]
    assert len(child_runs(works.store, works.plant_name, run.id)) == 3
    assert plantcast.promote(works.file).passed
    works.store.make_default()
    served = mlflow.pyfunc.load_model(f"models:/{works.name}@champion").predict(RECORDS.reset_index())
    assert served["forecast"].tolist() == model.forecast(records=RECORDS).table["forecast"].tolist()


def test_a_model_outside_the_budget_is_fitted_in_its_own_zone_but_not_registered(works):
    records = RECORDS[:300].tz_localize("Asia/Tokyo")
    small = plantcast.fit(records, **KEYS, network={"units": [4], "history": 4})
    assert str(small.forecast().table["origin"].iloc[0]) == str(records.index[-1])
    with pytest.raises(ModelError, match="fewer than 3,000"):
        plantcast.register(small, works.plant_name, "tank")


@pytest.mark.parametrize(
    ("records", "keys", "error", "words"),
    [
        (RECORDS, {"control": ["valve"]}, ConfigError, "Did you mean 'controls'"),
        (RECORDS, {"trials": 0}, ConfigError, "search.trials"),
        (RECORDS, {"targets": ["levl"]}, DataError, "Did you mean 'level'"),
        (RECORDS.reset_index(drop=True), {}, DataError, "time"),
        (RECORDS[:0], {}, DataError, "No tag has values"),
        (RECORDS.to_numpy(), {}, ConfigError, "DataFrame"),
        ("absent.csv", {}, DataError, "absent.csv"),
    ],
)
def test_a_mistake_is_named(records, keys, error, words):
    with pytest.raises(error, match=words):
        plantcast.fit(records, **KEYS | keys)


def test_a_message_names_an_option_as_its_caller_writes_it(model, works, commands):
    works.register((model.forecaster, model.summary.test_forecasts))
    with pytest.raises(ModelError, match='pass `model="challenger"`'):
        plantcast.open_model(works.file)
    assert "pass --model challenger" in commands.run(works.home, "forecast", works.file, "--out", "out.csv").stderr


def test_the_version_is_printed(tmp_path):
    assert cli(tmp_path, "--version").stdout == f"plantcast {plantcast.__version__}\n"
