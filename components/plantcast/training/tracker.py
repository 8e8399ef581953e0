"""What the pipeline reports as it runs. A trial's record uses the same names as the whole run's."""

import logging
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..config import Architecture, Area
from ..data.schema import TableSchema
from ..forecaster.point_model import PointModel, count_parameters
from ..forecaster.training_summary import RunRecord, TrainingSummary
from ..models.anchored_network import AnchoredNetwork
from ..models.families import family
from ..provenance import source_digest
from ..utils.names import listing
from .dataset import Dataset
from .pretraining import Pretrained
from .selection import Choice
from .trainer import TrainedNetwork

logger = logging.getLogger(__name__)


class Tracker:
    """Collects a summary, and passes lines of progress to `show`. Subclasses also write to a store."""

    def __init__(self, name: str = "", show: Callable[[str], object] = logger.info) -> None:
        self.name, self.summary, self._show, self._started = name, TrainingSummary(), show, time.monotonic()

    def progress(self, step: str, message: str) -> None:
        self._show(f"{self.name} {time.monotonic() - self._started:4.0f}s  {step:<10} {message}")

    def log(self, record: RunRecord) -> None:
        self.summary.update(record)

    def log_trial(self, record: RunRecord) -> None:
        self.summary.trials.append(record)

    def log_validation(self, findings: list[str], files: Path | None) -> None:
        self.summary.findings = findings

    def log_cleaning(self, counts: list[dict[str, Any]]) -> None:
        self.summary.cleaning = counts

    def log_test(self, forecasts: pd.DataFrame, schema: TableSchema) -> None:
        self.summary.test_forecasts = forecasts


def settings_record(area: Area, until: str | None) -> RunRecord:
    params = area.model_dump(include={"seed", "step", "horizon", "preset"}) | {"until": until}
    return RunRecord(params=params, tags={"code_version": f"{version('plantcast')}+{source_digest()}"})


def cleaning_counts(dataset: Dataset) -> list[dict[str, Any]]:
    statistics, counts = dataset.preprocessor.statistics, []
    for index, (tag, column) in enumerate(dataset.table.items()):
        values, low, high = column.to_numpy(), float(statistics.lowest[index]), float(statistics.highest[index])
        missing = int(dataset.raw.iloc[:, index].isna().sum())  # what the guard left out counts as invalid
        invalid = int(np.count_nonzero(~((values >= low) & (values <= high)))) - missing
        found = {"tag": tag, "missing": missing, "invalid": invalid, "outliers": int(dataset.data.outliers[index])}
        rules = {"lowest_valid": low, "highest_valid": high, "read_by_model": bool(statistics.spread[index])}
        counts.append(found | rules)
    return counts


def pretraining_record(pretrained: Pretrained, reused: bool) -> RunRecord:
    curve = pretrained.curve
    return RunRecord(
        params={"autoencoder": "-".join(map(str, pretrained.encoder.shape.sizes))},
        metrics={"autoencoder/val_rmse": curve.best, "autoencoder/live_code_units": pretrained.live_units()},
        curves={"autoencoder/epoch_train_rmse": curve.train, "autoencoder/epoch_val_rmse": curve.validation},
        tags={"pretraining_reused": reused},
    )


def selection_record(model: PointModel, choices: list[Choice]) -> RunRecord:
    """What validation chose for each target, and the network's share of its forecast."""
    assert isinstance(model.network, AnchoredNetwork)
    shares, targets = model.network.blend_weights.tolist(), model.preprocessor.schema.targets
    chosen = [
        f"{tag} " + ("network" if share == 1 else choice.name + f" with {share:.0%} network" * bool(share))
        for tag, choice, share in zip(targets, choices, shares, strict=True)
    ]
    return RunRecord(metrics={"network_weight": float(np.mean(shares))}, tags={"chosen": listing(chosen)})


def network_record(architecture: Architecture, trained: TrainedNetwork | None) -> RunRecord:
    """The architecture is flattened into parameters that sort and plot well. A diverged network has only those."""
    unused = set() if family(architecture.family).convolutional else {"filters", "kernel"}
    unused |= set() if architecture.anchored else {"levels", "increments", "clock"}
    params = architecture.model_dump(exclude={"units", "cells", *unused})
    params = {key: round(value, 4) if isinstance(value, float) else value for key, value in params.items()}
    params |= {f"units_{layer}": units for layer, units in enumerate(architecture.units, 1)}
    params |= {f"cell_{layer}": cell for layer, cell in enumerate(architecture.cells, 1)}
    if trained is None:
        return RunRecord(params=params)
    network, curve = trained.network, trained.curve
    metrics = {
        "val_relative_mae": trained.score,
        "val_relative_mae_alone": curve.best,
        "parameters": count_parameters(trained.variants),
        "network_parameters": network.n_parameters,
        "encoder_parameters": network.encoder.n_parameters if network.encoder else 0,
        "epochs": len(curve.train),
        "best_epoch": curve.best_epoch,
        "fit_seconds": trained.seconds,
    }
    curves = {"epoch_train_loss": curve.train, "epoch_val_relative_mae": curve.validation}
    return RunRecord(params=params | {"network_seed": trained.seed}, metrics=metrics, curves=curves)
