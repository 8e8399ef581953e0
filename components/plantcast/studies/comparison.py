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
from ..models.budget import budget_breach
from ..threads import side_by_side, thread_pool
from ..training.dataset import Dataset
from ..training.learner import Pruner
from ..training.networks import Trained
from ..training.pretraining import Pretrained
from ..training.search import trial_seed
from ..training.testing import baselines

PERIODS = ("train", "validation", "test")

Predictor = Callable[[np.ndarray], np.ndarray]  # origins -> [origins, horizon, targets] in plant units


class Parts(NamedTuple):
    """What a fit leaves to report, where it has such a part."""

    trained: Trained | None = None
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
    def breach(self) -> str | None:
        return budget_breach(self.parts.trained.model.parameters, 0) if self.parts.trained else None


def compare(
    dataset: Dataset, candidates: list[Candidate], seed: int, repeats: int, report: Callable[[Result], None]
) -> list[Result]:
    """The candidates' results in order, then the baselines'. `report` hears of each in the caller's thread."""
    origins = [dataset.sampled_origins(getattr(dataset.split, period)) for period in PERIODS]
    finished: SimpleQueue[Result | None] = SimpleQueue()
    abandoned = threading.Event()

    def run(job: tuple[Candidate, int]) -> Result:
        (candidate, repeat), started = job, time.perf_counter()
        scores, parts = None, Parts()
        if not abandoned.is_set():
            try:
                predict, parts = candidate.fit(trial_seed(seed, repeat), lambda *_: abandoned.is_set())
                scores = _score(dataset, origins, predict(np.concatenate(origins)))
            except (TrainingError, ModelError):
                parts = Parts()
        seconds = time.perf_counter() - started
        result = Result(candidate.name, repeat + 1, scores, parts, seconds, candidate.series, candidate.size)
        finished.put(result)
        return result

    naive = baselines(dataset, np.concatenate(origins))
    references = [Result(name, None, _score(dataset, origins, forecasts)) for name, forecasts in naive.items()]
    for reference in references:
        report(reference)
    with thread_pool(1) as background:
        fits = background.submit(side_by_side, run, product(candidates, range(repeats)))
        fits.add_done_callback(lambda _: finished.put(None))
        try:
            for result in iter(finished.get, None):
                report(result)
        finally:
            abandoned.set()  # on an error or Ctrl-C, running networks end with their epoch
    if not any(result.scores for result in fits.result()):
        raise TrainingError("Every candidate diverged. Give `limits` to tags with wild values, or `ignore` them.")
    return fits.result() + references


def _score(dataset: Dataset, origins: list[np.ndarray], forecasts: np.ndarray) -> Scores:
    """`forecasts` holds those of each period's `origins`, one period after the other."""
    targets, overall = list(dataset.layout.targets), {}
    columns: dict[str, np.ndarray] = {}
    by_period = np.split(forecasts, np.cumsum([len(each) for each in origins])[:-1])
    for period, rows, forecast in zip(PERIODS, origins, by_period, strict=True):
        judged = {
            "tag": np.arange(len(targets)),
            "forecast": forecast,
            "actual": dataset.actual_after(rows),
            "persistence": dataset.persistence[rows, None],
        }
        flat = {name: np.broadcast_to(values, forecast.shape).ravel() for name, values in judged.items()}
        errors = errors_by(pd.DataFrame(flat), ["tag"])
        overall[period] = float(overall_relative_mae(errors)["forecast"])
        by_target = errors.loc["forecast"].reindex(range(len(targets)))
        columns |= {f"{period}_{error}": by_target[error].to_numpy() for error in ("mae", "rmse")}
    return Scores(overall, pd.DataFrame(columns, pd.Index(targets, name="target")))
