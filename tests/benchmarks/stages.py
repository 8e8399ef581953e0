"""The time of single stages and of each command, on a small and a large simulated plant that no peer is run on."""

import logging
import os
import sys
import tempfile
import time
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from plantcast.config import Architecture, Recipe
from plantcast.control.recommend import RecommendOptions, recommend
from plantcast.data.validation.expectations import run_expectations
from plantcast.data.validation.suites import suite_files
from plantcast.forecaster.context import ForecastContext
from plantcast.simulation.gibbsite import simulate_gibbsite
from plantcast.simulation.salt import TARGETS, simulate_salt
from plantcast.training.allocator import keep_freed_memory
from plantcast.training.pipeline import open_trainer
from plantcast.training.preprocessing import choose_cleaning
from plantcast.training.pretraining import fit_autoencoder
from plantcast.utils.threads import single_threaded
from plants import backtest, cli, fit, forget_servers, make_area, make_table, tank, write_plant

EPOCHS, ORIGINS = 5, 1000
DEFAULTS = {"recipe": {}, "autoencoder": {}, "search": {"trials": 1}}


def timed(label, work, per=1):
    started = time.perf_counter()
    result = work()
    print(f"  {label:<42}{(time.perf_counter() - started) / per:8.3f} s", flush=True)
    return result


def time_stages(records, **keys):
    area = make_area(**DEFAULTS, **keys)
    table = make_table(records, area)
    print(f"{len(records):,} records of {records.shape[1]} tags, {len(area.targets)} targets, horizon {area.horizon}")
    with tempfile.TemporaryDirectory() as folder:
        timed("validation, with Data Docs", lambda: run_expectations(table, suite_files(None), Path(folder)))
    dataset = timed("preprocessing", lambda: choose_cleaning(table, area))
    encoder = timed("pretraining", lambda: fit_autoencoder(dataset, area)).encoder
    trainer = timed("the base forecast", lambda: open_trainer(dataset, area, encoder))
    recipe = Recipe(epochs=EPOCHS, patience=EPOCHS)
    for family in area.search.families:
        network = Architecture(family=family, units=(16, 16), history=area.horizon, kernel=6, features="encoder")
        timed(f"{family} epoch, with validation", lambda: trainer.train(network, recipe, 0), EPOCHS)  # noqa: B023

    unseen = len(records) - ORIGINS - area.horizon
    forecaster = fit(records[:unseen], **DEFAULTS, **keys)[0]
    timed(f"backtest of {ORIGINS:,} origins", lambda: backtest(forecaster, records, records.index[unseen:][:ORIGINS]))
    if area.controls:
        goal = f"{area.targets[0]}={records[area.targets[0]].quantile(0.8)}"
        timed(
            "recommend", lambda: recommend(ForecastContext.of(forecaster, records), RecommendOptions(goals=(goal,)), {})
        )


def time_commands(folder):
    print("Commands on 900 records, from start to exit")
    plant, out = write_plant(folder, {"tank": tank()}), folder / "out.csv"
    commands = [
        ["--help"],
        ["read", folder / "tank.csv"],
        ["train", plant],
        ["check", plant],
        ["promote", plant],
        ["status", plant],
        ["forecast", plant, "--out", out],
        ["recommend", plant, "--goal", "level=100", "--out", out],
        ["what-if", plant, "--set", "valve=+2", "--plot", folder / "plot.png"],
        ["report", plant, "--out", folder / "report.html"],
        ["monitor", plant],
    ]
    for words in commands:
        timed(words[0], lambda: cli(folder / "home", *words)).check_returncode()  # noqa: B023


@single_threaded()
def main():
    keep_freed_memory()
    forget_servers()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    fit(tank())  # loads the kernels
    controls = ["Q", "T1", "Tn", "Cs"]
    time_stages(
        simulate_gibbsite(7)["area10"], time="date", step="1D", horizon=45, targets=["F45", "AC"], controls=controls
    )
    time_stages(simulate_salt(7).select_dtypes("number"), step="1min", horizon=30, targets=TARGETS, controls=[])
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as folder:
        time_commands(Path(folder))


if __name__ == "__main__":
    main()
