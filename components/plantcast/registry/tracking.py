"""What an area's run records of each stage. A trial's child run uses the same names as its parent."""

import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ..config import Architecture, Area
from ..data.layout import Layout
from ..data.table import AreaTable
from ..data.writing import write_csv
from ..evaluation.drawing import MOST_PANELS
from ..evaluation.plots import plot_error_by_step, plot_forecasts, plot_learning_curves
from ..evaluation.scores import coverage, errors_by, overall_relative_mae
from ..models.families import family
from ..models.weights import count_weights
from ..provenance import source_digest
from ..training.dataset import Dataset
from ..training.networks import Trained
from ..training.pretraining import Pretrained
from ..training.search import TrialResult, Winner
from .runs import Run, metric_key

_MOST_CURVES = 20


def log_settings(run: Run, area: Area, until: str | None) -> None:
    params = {
        "seed": area.seed,
        "step": area.step,
        "horizon": area.horizon,
        "until": until,
        "preset": area.preset,
    }
    run.log(params, tags={"code_version": f"{version('plantcast')}+{source_digest()}"})
    run.client.log_dict(run.id, area.model_dump(mode="json"), "config.yaml")


def log_table(run: Run, table: AreaTable, digest: str) -> None:
    times = table.values.index
    span = {"data_from": times[0], "data_to": times[-1]} if len(times) else {}
    run.log({"rows": len(times), "tags": table.values.shape[1]}, tags={"data_digest": digest, **span})


def log_preprocessing(run: Run, dataset: Dataset) -> None:
    times, split, statistics = dataset.table.index, dataset.split, dataset.preprocessor.statistics
    periods = {"validation_from": times[split.validation.start], "test_from": times[split.test.start]}
    run.log(dataset.preprocessor.cleaning.model_dump() | periods)
    columns = (column.to_numpy() for _, column in dataset.table.items())
    invalid = [
        int(((values < low) | (values > high)).sum())
        for values, low, high in zip(columns, statistics.lowest, statistics.highest, strict=True)
    ]
    cleaned = {
        "tag": dataset.layout.columns,
        "missing": dataset.table.isna().sum().to_numpy(),
        "invalid": invalid,
        "outliers": dataset.data.outliers,
        "lowest_valid": statistics.lowest,
        "highest_valid": statistics.highest,
        "read_by_model": statistics.spread > 0,
    }
    log_csv(run, pd.DataFrame(cleaned), "cleaning.csv")


def log_pretraining(run: Run, pretrained: Pretrained, reused: bool) -> None:
    curve = pretrained.curve
    run.log(
        {"autoencoder": "-".join(map(str, pretrained.encoder.shape.sizes))},
        {"autoencoder/val_rmse": curve.best, "autoencoder/live_code_units": pretrained.live_units()},
        {"autoencoder/epoch_train_rmse": curve.train, "autoencoder/epoch_val_rmse": curve.validation},
        {"pretraining_reused": reused},
    )


def log_trial(parent: Run, result: TrialResult) -> None:
    trained, state = result.trained, result.state.name.lower()
    name = f"trial {result.number:02} {result.architecture.family}"
    run = parent.child(name, {"optuna_trial": str(result.number), "state": state}, trained.seconds if trained else 0)
    if trained:
        log_trained(run, trained)
    else:
        run.log(describe(result.architecture))
    run.end("FINISHED" if trained else "FAILED")


def log_trained(run: Run, trained: Trained) -> None:
    model, curve = trained.model, trained.curve
    metrics = {
        "val_relative_mae": curve.best,
        "parameters": model.parameters,
        "network_parameters": count_weights(model.network),
        "encoder_parameters": count_weights(model.encoder) if model.encoder else 0,
        "epochs": len(curve.train),
        "best_epoch": curve.best_epoch,
        "fit_seconds": trained.seconds,
    }
    curves = {"epoch_train_loss": curve.train, "epoch_val_relative_mae": curve.validation}
    run.log(describe(model.network.architecture) | {"network_seed": trained.seed}, metrics, curves)


def log_winner(run: Run, winner: Winner, results: list[TrialResult]) -> None:
    log_trained(run, winner.trained)
    run.log(tags={"winning_trial": winner.number})
    curves = {
        f"{each.number:02} {each.architecture.family}": each.trained.curve.validation
        for each in results
        if each.trained
    }
    best = dict(sorted(curves.items(), key=lambda item: min(item[1]))[:_MOST_CURVES])
    log_figure(
        run,
        plot_learning_curves(best, "The trials, best first", "validation MAE relative to persistence"),
        "learning_curves",
    )


def log_test(run: Run, judged: pd.DataFrame, layout: Layout) -> dict[str, float]:
    """Returns the headline scores."""
    by_target, by_step = errors_by(judged, ["tag"]), errors_by(judged, ["tag", "step"])
    relative = overall_relative_mae(by_target)
    headline = {"test_relative_mae": relative.pop("forecast"), "test_coverage": coverage(judged).mean()}
    headline |= {f"test_relative_mae_{source}": value for source, value in relative.items() if source != "persistence"}
    metrics, curves = dict(headline), {}
    for (source, tag), row in by_target.iterrows():
        if source == "forecast":
            metrics[metric_key("test_rmse", tag)] = row["rmse"]
        metrics[metric_key("test_mae" if source == "forecast" else f"test_mae_{source}", tag)] = row["mae"]
    for tag, rows in list(by_step.loc["forecast"].groupby("tag", sort=False))[:MOST_PANELS]:
        curves[metric_key("test_mae_by_step", tag)] = (
            rows["mae"].droplevel("tag").reindex(range(1, layout.horizon + 1)).tolist()
        )
    run.log(metrics=metrics, curves=curves)
    log_csv(run, by_target.reset_index(), "test/scores_by_target.csv")
    log_csv(run, by_step.reset_index(), "test/scores_by_step.csv")
    log_figure(run, plot_forecasts(judged, layout), "forecasts")
    log_figure(run, plot_error_by_step(by_step, layout), "error_by_step")
    return headline


def describe(architecture: Architecture) -> dict[str, Any]:
    """An architecture as run parameters that sort and plot well."""
    unused = set() if family(architecture.family).convolutional else {"filters", "kernel"}
    params = architecture.model_dump(exclude={"units", "cells", *unused})
    params |= {f"units_{layer}": units for layer, units in enumerate(architecture.units, 1)}
    params |= {f"cell_{layer}": cell for layer, cell in enumerate(architecture.cells, 1)}
    return {key: round(value, 4) if isinstance(value, float) else value for key, value in params.items()}


def log_figure(run: Run, figure: Figure, name: str) -> None:
    run.client.log_figure(run.id, figure, f"plots/{name}.png", save_kwargs={"dpi": 100})


def log_csv(run: Run, table: pd.DataFrame, path: str) -> None:
    folder, _, name = path.rpartition("/")
    with tempfile.TemporaryDirectory() as temporary:
        write_csv(table, Path(temporary, name))
        run.client.log_artifact(run.id, str(Path(temporary, name)), folder or None)
