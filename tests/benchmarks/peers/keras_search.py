"""The gibbsite paper's random search in Keras: one trial at a time on each core."""

import math
import multiprocessing
import os
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from problem import Problem
from worker import serve

from .scaling import Standardised

_MIN_PARAMETERS, _MAX_PARAMETERS = 3_000, 20_000
_TRAINING_SHARE = 0.8
_OUTLIER_WINDOW, _OUTLIER_Z, _SMOOTHING = 10, 2.6, 3


class Trial(NamedTuple):
    validation_loss: float
    epochs: int
    finished: bool
    forecasts: np.ndarray | None


def search(problem: str, recipe: dict, xla: bool, trials: int, seconds: float, forecasts_file: str) -> dict:
    """After `seconds` the running trials stop, and still compete with their best weights."""
    given, deadline = Problem.load(problem), time.time() + seconds
    candidates = enumerate(islice(_candidates(given), trials))
    context, cores = multiprocessing.get_context("spawn"), os.sched_getaffinity(0)
    free_cores = context.SimpleQueue()
    for core in cores:
        free_cores.put(core)
    with ProcessPoolExecutor(len(cores), context, _take_core, (free_cores,)) as pool:
        done = list(pool.map(partial(_train, given, recipe, xla, deadline), candidates))
    np.save(forecasts_file, min(done, key=lambda trial: trial.validation_loss).forecasts)
    return {"finished": sum(trial.finished for trial in done), "work": f"{sum(trial.epochs for trial in done)} epochs"}


def _take_core(free_cores) -> None:
    os.sched_setaffinity(0, [free_cores.get()])


def _candidates(problem: Problem) -> Iterator[dict]:
    """Those outside the bound are dropped untrained, and do not count as trials."""
    random = np.random.default_rng(0)
    columns, outputs = problem.records.shape[1], len(problem.targets + problem.helpers)
    while True:
        lower, upper = random.integers(10, 50, 2, endpoint=True).tolist()
        parameters = 4 * lower * (columns + lower + 1) + 4 * upper * (lower + upper + 1) + outputs * (upper + 1)
        if _MIN_PARAMETERS <= parameters <= _MAX_PARAMETERS:
            yield {
                "units": [lower, upper],
                "cells": random.choice(["sigmoid", "tanh", "relu"], 2).tolist(),
                "history": int(random.integers(60, 200, endpoint=True)),
                "dropout": random.uniform(0, 0.2),  # no ranges are published; these hold the paper's winners
                "recurrent_dropout": random.uniform(0, 0.5),
            }


def _cleaned(problem: Problem) -> pd.DataFrame:
    """The paper's cleaning, in trailing windows. The plan is left sharp."""
    measured = problem.records.drop(columns=problem.planned)
    window = measured.rolling(_OUTLIER_WINDOW, min_periods=3)
    kept = measured.mask((measured - window.mean()).abs() > _OUTLIER_Z * window.std())
    return problem.records.assign(**kept.ffill().rolling(_SMOOTHING, min_periods=1).mean())


def _windows(problem: Problem, table: pd.DataFrame, history: int, origins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sequences = table.to_numpy()[origins[:, None] + np.arange(1 - history, problem.horizon + 1)]
    labels = sequences[:, history:, : len(problem.targets + problem.helpers)].copy()
    sequences[:, history:, ~table.columns.isin(problem.planned)] = 0
    return sequences, labels


def _train(problem: Problem, recipe: dict, xla: bool, deadline: float, candidate: tuple[int, dict]) -> Trial:
    seed, network = candidate
    if time.time() > deadline:
        return Trial(math.inf, 0, False, None)
    # Imported only now, so that the back end sizes its thread pools for the one core.
    import keras

    from .keras_network import build_network

    boundary, horizon = int(_TRAINING_SHARE * problem.fitted_rows), problem.horizon
    scaled = Standardised(_cleaned(problem), boundary)
    windows = partial(_windows, problem, scaled.table, network["history"])
    keras.backend.clear_session()
    keras.utils.set_random_seed(seed)
    model = build_network(network, recipe, horizon, len(problem.targets + problem.helpers), xla)
    stopping = keras.callbacks.EarlyStopping(patience=recipe["patience"], restore_best_weights=True)

    def stop_if_late_or_diverged(_: int, logs: dict) -> None:
        model.stop_training |= time.time() > deadline or not math.isfinite(logs["loss"])

    history = model.fit(
        *windows(np.arange(network["history"] - 1, boundary - horizon)),
        validation_data=windows(np.arange(boundary - 1, problem.fitted_rows - horizon)),
        batch_size=recipe["batch"],
        epochs=recipe["epochs"],
        verbose=0,
        callbacks=[stopping, keras.callbacks.LambdaCallback(on_epoch_end=stop_if_late_or_diverged)],
    ).history
    finished = time.time() <= deadline
    forecasts = model.predict_on_batch(windows(problem.origin_rows)[0])[..., : len(problem.targets)]
    losses = filter(math.isfinite, history["val_loss"]) if np.isfinite(forecasts).all() else []
    in_plant_units = scaled.to_plant_units(forecasts, problem.targets)
    return Trial(min(losses, default=math.inf), len(history["loss"]), finished, in_plant_units)


if __name__ == "__main__":
    serve(search)
