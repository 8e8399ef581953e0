"""Small simulated plants, and ways to train on them, for all tests."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from scipy.signal import lfilter

from plantcast.config import Area
from plantcast.data.reading import Records
from plantcast.data.table import build_table
from plantcast.utils.files import write_files

SHARED = Path(__file__).parents[2] / "shared"
HORIZON = 6
KEYS = {"time": "time", "step": "1h", "horizon": HORIZON, "targets": ["level", "purity"], "controls": ["valve"]}
QUICK = {
    "search": {"trials": 3},
    "recipe": {"epochs": 1, "samples_per_epoch": 256},
    "autoencoder": {"epochs": 2, "samples_per_epoch": 512},
}
LIGHT = {"targets": ["level"], "base": {"analogues": False}, "cleaning": {"outlier_z": "off", "smoothing": 1}}


def tank(rows=900, seed=0):
    """`level` follows `valve` three steps later; `purity` lags behind both it and the unplanned `feed`."""
    random = np.random.default_rng(seed)
    valve = np.repeat(random.uniform(20, 80, rows // 5 + 1), 5)[:rows]
    feed = 10 + lfilter([0.3], [1, -0.95], random.normal(size=rows))
    level = 2 * np.concatenate([np.full(3, valve[0]), valve[:-3]]) + random.normal(0, 0.5, rows)
    purity = 90 + lfilter([0, 0.2], [1, -0.8], 0.1 * (valve - 50) + feed - 10) + random.normal(0, 0.05, rows)
    columns = {"level": level, "purity": purity, "valve": valve, "feed": feed, "pumps": random.integers(1, 4, rows)}
    return pd.DataFrame(columns, pd.date_range("2024-01-01", periods=rows, freq="1h", name="time", unit="us"))


def make_area(**keys):
    return Area.model_validate({"source": "unused.csv"} | KEYS | QUICK | keys)


def make_table(records, area=None):
    return build_table(area or make_area(), Records(records.astype(float), (), ()))


def write_plant(folder, areas, name="works", **defaults):
    """A plant file with a CSV for each of `areas`, a mapping from name to records."""
    for area, records in areas.items():
        records.to_csv(folder / f"{area}.csv")
    sources = {area: {"source": f"{area}.csv"} for area in areas}
    path = folder / "plant.yaml"
    path.write_text(
        yaml.safe_dump({"plant": name, "defaults": KEYS | QUICK | defaults, "areas": sources}, sort_keys=False)
    )
    return path


def forget_servers():
    """A developer's own servers are never written to."""
    own = [f"PLANTCAST_{name}" for name in ("OPTUNA_URL", "DASK_ADDRESS", "MLFLOW_UI", "TOKEN")]
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "PREFECT_API_URL", *own):
        os.environ.pop(name, None)


def cli_environment(home, **extra):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("MLFLOW_", "PREFECT_"))}
    return inherited | {"PLANTCAST_HOME": str(home)} | extra


def cli(home, *arguments, **environment):
    """Run the real command in a process of its own."""
    command = [str(Path(sys.executable).with_name("plantcast")), *map(str, arguments)]
    return subprocess.run(
        command, env=cli_environment(home, **environment), capture_output=True, text=True, timeout=600
    )


def train(records, **keys):
    """A model from every step of the pipeline but validation."""
    from plantcast.app.model import Model
    from plantcast.training import pipeline
    from plantcast.training.tracker import Tracker

    job = pipeline.Job(make_area(**keys), Tracker(show=lambda line: None))
    result = pipeline.train(job, pipeline.read(job, None, Records(records.astype(float), (), ())))
    return Model(result.forecaster, lambda: job.tracker.summary)


def fit(records, **keys):
    """The forecaster and its test forecasts."""
    model = train(records, **keys)
    return model.forecaster, model.summary.test_forecasts


def as_model(forecaster, test_forecasts=None):
    from plantcast.app.model import Model
    from plantcast.forecaster.training_summary import TrainingSummary

    return Model(forecaster, lambda: TrainingSummary(test_forecasts=test_forecasts))


def forecast(forecaster, records, plan=None, at=None):
    return as_model(forecaster).forecast(plan, at=at, records=records)


def backtest(forecaster, records, origins, allow_fitted=False):
    return as_model(forecaster).backtest(origins, records=records, allow_fitted=allow_fitted)


def saved_and_loaded(forecaster, folder):
    from plantcast.forecaster.storage import forecaster_files, load_forecaster

    write_files(folder, forecaster_files(forecaster))
    return load_forecaster(folder)
