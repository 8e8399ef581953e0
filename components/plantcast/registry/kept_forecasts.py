"""Scheduled forecasts, each an MLflow run, so that any worker can score them later."""

import hashlib
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from mlflow.entities import Run

from ..data.splits import spread_out
from .catalogue import all_runs
from .runs import open_run
from .store import Store

_FILE = "forecast.parquet"
_MOST_SCORED = 200


def keep_forecast(store: Store, plant: str, area: str, version: int, table: pd.DataFrame) -> bool:
    """False if the very same forecast is kept already, as when no record has come since the last run."""
    digest = hashlib.sha256(table.to_csv().encode()).hexdigest()
    if forecast_runs(store, plant, area, f"tags.model_version = '{version}'", f"tags.digest = '{digest}'"):
        return False
    origin = table["origin"].iloc[0]
    tags = {"job": "forecast", "area": area, "model_version": str(version), "digest": digest}
    with open_run(store, _experiment(plant), f"{area} {origin}", tags) as run, tempfile.TemporaryDirectory() as folder:
        table.to_parquet(Path(folder, _FILE), compression="zstd")
        run.client.log_artifact(run.id, str(Path(folder, _FILE)))
        run.log(metrics={"origin": origin.timestamp()})
    return True


def kept_forecasts(
    store: Store, plant: str, area: str, version: int, first: pd.Timestamp, last: pd.Timestamp
) -> pd.DataFrame | None:
    """A version's forecasts from the origins `first` to `last`. Of several from one origin, the latest counts."""
    between = f"metrics.origin >= {first.timestamp()} and metrics.origin <= {last.timestamp()}"
    runs = forecast_runs(store, plant, area, f"tags.model_version = '{version}'", between)
    by_origin = sorted({run.data.metrics["origin"]: run.info.run_id for run in reversed(runs)}.items())
    with tempfile.TemporaryDirectory() as folder:
        tables = [
            pd.read_parquet(store.client.download_artifacts(by_origin[place][1], _FILE, folder))
            for place in spread_out(np.arange(len(by_origin)), _MOST_SCORED)
        ]
    return pd.concat(tables, ignore_index=True) if tables else None


def forecast_runs(store: Store, plant: str, area: str, *conditions: str) -> list[Run]:
    """Newest first."""
    query = " and ".join([f"tags.area = '{area}'", "attributes.status = 'FINISHED'", *conditions])
    return all_runs(store, _experiment(plant), query)


def _experiment(plant: str) -> str:
    return f"{plant}@forecasts"
