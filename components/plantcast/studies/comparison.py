"""Fitting every candidate with every seed, and scoring them all on the same origins."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import as_completed
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..config import Architecture, Area, Recipe
from ..config.presets import CONVOLUTION_PATIENCE_FACTOR
from ..errors import ModelError, TrainingError
from ..evaluation.scores import errors_by, overall_relative_mae
from ..forecaster.forecaster import forecast_table
from ..models.budget import budget_violation
from ..models.encoder import Encoder
from ..models.families import family
from ..training.dataset import Dataset
from ..training.evaluation import ridge_baseline
from ..training.learner import Pruner
from ..training.pretraining import Pretrained
from ..training.search import trial_seed
from ..training.trainer import NetworkTrainer, TrainedNetwork
from ..utils.threads import cores, single_threaded, thread_pool
from .options import Options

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
    cancelled = threading.Event()

    def run(candidate: Candidate, repeat: int) -> Result:
        started = time.perf_counter()
        try:
            predict, parts = candidate.fit(trial_seed(seed, repeat), lambda *_: cancelled.is_set())
            scores: Scores | None = _score(dataset, origins, predict(np.concatenate(origins)))
        except (TrainingError, ModelError):
            scores, parts = None, Parts()
        return Result(
            candidate.name, repeat + 1, scores, parts, time.perf_counter() - started, candidate.series, candidate.size
        )

    ridge = ridge_baseline(dataset, every := np.concatenate(origins))
    naive = {"persistence": np.broadcast_to(dataset.persistence[every, None], ridge.shape), "ridge": ridge}
    references = [Result(name, None, _score(dataset, origins, forecasts)) for name, forecasts in naive.items()]
    for reference in references:
        report(reference)
    with single_threaded(), thread_pool(min(cores(), 8)) as pool:
        fits = [pool.submit(run, *job) for job in product(candidates, range(repeats))]
        try:
            for fit in as_completed(fits):
                report(fit.result())
        finally:
            cancelled.set()  # on an error or Ctrl-C, running networks end with their epoch
            pool.shutdown(cancel_futures=True)
    if not any(fit.result().scores for fit in fits):
        raise TrainingError("Every candidate diverged. Give `limits` to tags with wild values, or `ignore` them.")
    return [fit.result() for fit in fits] + references


def _score(dataset: Dataset, origins: list[np.ndarray], forecasts: np.ndarray) -> Scores:
    """`forecasts` holds those of each period's `origins`, one period after the other."""
    targets, overall = list(dataset.schema.targets), {}
    columns: dict[str, np.ndarray] = {}
    by_period = np.split(forecasts, np.cumsum([len(each) for each in origins])[:-1])
    for period, rows, forecast in zip(PERIODS, origins, by_period, strict=True):
        errors = errors_by(dataset.score(forecast_table(dataset.schema, dataset.table.index, rows, forecast)), ["tag"])
        overall[period] = float(overall_relative_mae(errors)["forecast"])
        by_target = errors.loc["forecast"].reindex(targets)
        columns |= {f"{period}_{error}": by_target[error].to_numpy() for error in ("mae", "rmse")}
    return Scores(overall, pd.DataFrame(columns, pd.Index(targets, name="target")))


class StudySetup:
    """`area` has a preset's network and recipe. With an `encoder`, networks read its features in place of the tags."""

    def __init__(self, dataset: Dataset, area: Area, options: Options, encoder: Encoder | None = None) -> None:
        self.dataset, self.area, self.options = dataset, area, options
        self._trainer = NetworkTrainer(dataset, encoder, None, area)

    def reading(self, encoder: Encoder) -> "StudySetup":
        return StudySetup(self.dataset, self.area, self.options, encoder)

    def train(self, seed: int, prune: Pruner, **changes: Any) -> tuple[Predictor, Parts]:
        """The preset's network, with `changes` to its keys."""
        keys = self.area.model_dump()["network"] | {"features": "encoder" if self._trainer.encoder else "raw"}
        architecture = Architecture(**keys | changes)
        trained = self._trainer.train(architecture, self.recipe(architecture.family), seed, prune)
        return lambda origins: trained.model.predict(self.dataset.data, origins).values, Parts(trained)

    def recipe(self, family_name: str) -> Recipe:
        recipe, factor = self.area.recipe, CONVOLUTION_PATIENCE_FACTOR if family(family_name).convolutional else 1
        schedule = self.options.schedule(recipe.epochs * factor, len(self.dataset.origins(self.dataset.split.train)))
        return recipe.model_copy(update=schedule | {"patience": recipe.patience and recipe.patience * factor})
