"""The log of scheduled forecasts. Each is an MLflow run, so that any worker can score it later."""

import hashlib
import io

import numpy as np
import pandas as pd

from ..data.splits import stratified_sample
from ..forecaster.training_summary import RunRecord
from .runs import RunInfo, find_runs, open_run, read_artifact, write_artifact
from .store import Store

_FILE = "forecast.parquet"
_MAX_SCORED = 200


class ForecastLog:
    def __init__(self, store: Store, plant: str, area: str) -> None:
        self.store, self.experiment, self.area = store, f"{plant}@forecasts", area

    def write(self, version: int, table: pd.DataFrame) -> bool:
        """False if the very same forecast is logged already, as when no record has come since the last run."""
        digest, origin = hashlib.sha256(table.to_csv().encode()).hexdigest(), table["origin"].iloc[0]
        if self.runs(f"tags.model_version = '{version}'", f"tags.digest = '{digest}'"):
            return False
        tags = {"job": "forecast", "area": self.area, "model_version": str(version), "digest": digest}
        with open_run(self.store, self.experiment, f"{self.area} {origin}", tags) as run:
            write_artifact(self.store, run.id, _FILE, lambda file: table.to_parquet(file, compression="zstd"))
            run.log(RunRecord(metrics={"origin": origin.timestamp()}))
        return True

    def read(self, version: int, first: pd.Timestamp, last: pd.Timestamp) -> pd.DataFrame | None:
        """A version's forecasts from the origins `first` to `last`. Of several from one origin, the latest counts."""
        between = f"metrics.origin >= {first.timestamp()} and metrics.origin <= {last.timestamp()}"
        runs = self.runs(f"tags.model_version = '{version}'", between)
        by_origin = sorted({run.record.metrics["origin"]: run.id for run in reversed(runs)}.items())
        sample = stratified_sample(np.arange(len(by_origin)), _MAX_SCORED)
        files = [read_artifact(self.store, by_origin[index][1], _FILE) for index in sample]
        tables = [pd.read_parquet(io.BytesIO(file)) for file in files if file]
        return pd.concat(tables, ignore_index=True) if tables else None

    def runs(self, *conditions: str) -> list[RunInfo]:
        """Newest first."""
        return find_runs(self.store, self.experiment, f"tags.area = '{self.area}'", "status = 'FINISHED'", *conditions)
