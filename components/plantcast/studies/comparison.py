"""Fitting every candidate with every seed, and scoring them all on the same origins."""

import threading
import time
from collections.abc import Callable
from itertools import product
from queue import SimpleQueue
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import ModelError, TrainingError
from ..evaluation.scores import errors_by, overall_relative_mae
from ..forecaster.table import forecast_table
from ..models.budget import budget_violation
from ..training.dataset import Dataset
from ..training.evaluation import ridge_baseline
from ..training.learner import Pruner
from ..training.pretraining import Pretrained
from ..training.search import trial_seed
from ..training.trainer import TrainedNetwork
from ..utils.threads import parallel_map, thread_pool

PERIODS = ("train", "validation", "test")

Predictor = Callable[[np.ndarray], np.ndarray]  # origins -> [origins, horizon, targets] in plant units


class Parts(NamedTuple):
    """What a fit leaves to report, where it has such a part."""

    trained: TrainedNetwork | None = None
    extractor: Pretrained | None = None
    importance: pd.DataFrame | None = None  # target, input, importance


class Candidate(NamedTuple):
    """`fit` takes a seed, and a pruner that says when to give up. A sweep plots each `series` over `size`."""

    name: str
    fit: Callable[[int, Pruner], tuple[Predictor, Parts]]
    series: str | None = None
    size: int | None = None


class Scores(NamedTuple):
    overall: dict[str, float]  # each period's MAE relative to persistence
    by_target: pd.DataFrame  # a row a target: each period's MAE and RMSE in plant units


class Result(NamedTuple):
    name: str
    repeat: int | None  # counts the seeds from one; a baseline has none
    scores: Scores | None  # None if it diverged
    parts: Parts = Parts()
    seconds: float = 0.0
    series: str | None = None
    size: int | None = None

    @property
    def violation(self) -> str | None:
        return budget_violation(self.parts.trained.model.n_parameters, 0) if self.parts.trained else None


def compare(
    dataset: Dataset, candidates: list[Candidate], seed: int, repeats: int, report: Callable[[Result], None]
) -> list[Result]:
    """The candidates' results in order, then the baselines'. `report` is called with each in the caller's thread."""
    origins = [dataset.sampled_origins(getattr(dataset.split, period)) for period in PERIODS]
    finished: SimpleQueue[Result | None] = SimpleQueue()
    cancelled = threading.Event()

    def run(job: tuple[Candidate, int]) -> Result:
        (candidate, repeat), started = job, time.perf_counter()
        scores, parts = None, Parts()
        if not cancelled.is_set():
            try:
                predict, parts = candidate.fit(trial_seed(seed, repeat), lambda *_: cancelled.is_set())
                scores = _score(dataset, origins, predict(np.concatenate(origins)))
            except (TrainingError, ModelError):
                parts = Parts()
        seconds = time.perf_counter() - started
        result = Result(candidate.name, repeat + 1, scores, parts, seconds, candidate.series, candidate.size)
        finished.put(result)
        return result

    ridge = ridge_baseline(dataset, every := np.concatenate(origins))
    naive = {"persistence": np.broadcast_to(dataset.persistence[every, None], ridge.shape), "ridge": ridge}
    references = [Result(name, None, _score(dataset, origins, forecasts)) for name, forecasts in naive.items()]
    for reference in references:
        report(reference)
    with thread_pool(1) as background:
        fits = background.submit(parallel_map, run, product(candidates, range(repeats)))
        fits.add_done_callback(lambda _: finished.put(None))
        try:
            for result in iter(finished.get, None):
                report(result)
        finally:
            cancelled.set()  # on an error or Ctrl-C, running networks end with their epoch
    if not any(result.scores for result in fits.result()):
        raise TrainingError("Every candidate diverged. Give `limits` to tags with wild values, or `ignore` them.")
    return fits.result() + references


def _score(dataset: Dataset, origins: list[np.ndarray], forecasts: np.ndarray) -> Scores:
    """`forecasts` holds those of each period's `origins`, one period after the other."""
    targets, overall = list(dataset.schema.targets), {}
    columns: dict[str, np.ndarray] = {}
    by_period = np.split(forecasts, np.cumsum([len(each) for each in origins])[:-1])
    for period, rows, forecast in zip(PERIODS, origins, by_period, strict=True):
        errors = errors_by(
            dataset.score(forecast_table(dataset.schema, dataset.table.index, rows, forecast=forecast)), ["tag"]
        )
        overall[period] = float(overall_relative_mae(errors)["forecast"])
        by_target = errors.loc["forecast"].reindex(targets)
        columns |= {f"{period}_{error}": by_target[error].to_numpy() for error in ("mae", "rmse")}
    return Scores(overall, pd.DataFrame(columns, pd.Index(targets, name="target")))
