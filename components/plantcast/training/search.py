"""The Optuna search. Trials train in parallel, yet the result does not depend on timing or cores.

A trial is sampled and pruned knowing only the trials at least `LAG` before it, which have all finished.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from statistics import median
from typing import NamedTuple, Protocol

import numpy as np
import optuna
from optuna.storages import BaseStorage
from optuna.trial import TrialState
from safetensors import SafetensorError

from ..config import Architecture, Area, Recipe
from ..errors import TrainingError
from ..models.budget import budget_violation
from ..models.network import ResidualCorrector
from ..utils.state import state_from_bytes, state_to_bytes
from ..utils.threads import cores, thread_pool
from .space import Space, network_parameters
from .trainer import NetworkTrainer, TrainedNetwork

LAG = 4
_WARM_UP_SHARE = 0.1  # of the recipe's epochs, before a trial can be pruned


class TrialSpec(NamedTuple):
    """All that decides a trial's result, so that it can train anywhere."""

    number: int
    architecture: Architecture
    recipe: Recipe
    seed: int
    earlier_curves: list[list[float]]  # the validation curves of earlier trials

    def train(self, trainer: NetworkTrainer, cancelled: Callable[[], bool] = lambda: False) -> TrainedNetwork:
        return trainer.train(
            self.architecture, self.recipe, self.seed, lambda epoch, best: cancelled() or self._behind(epoch, best)
        )

    def _behind(self, epoch: int, best: float) -> bool:
        """The median rule: worse than half of the earlier trials were after as many epochs."""
        if len(self.earlier_curves) < 2 or not _WARM_UP_SHARE * self.recipe.epochs <= epoch < self.recipe.epochs:
            return False
        return best > median(min(curve[:epoch]) for curve in self.earlier_curves)


# Starts a trial, and returns the call that waits for it.
Launcher = Callable[[TrialSpec], Callable[[], TrainedNetwork]]


class TrialResult(NamedTuple):
    number: int
    architecture: Architecture
    trained: TrainedNetwork | None  # None if it diverged

    @property
    def state(self) -> TrialState:
        if self.trained is None:
            return TrialState.FAIL
        return TrialState.PRUNED if self.trained.curve.pruned else TrialState.COMPLETE


class BestTrial(NamedTuple):
    number: int
    trained: TrainedNetwork  # with its correction shrunk
    score: float  # on validation, after that


def open_study(area: Area, name: str | None = None, storage: BaseStorage | None = None) -> optuna.Study:
    sampler: optuna.samplers.BaseSampler = optuna.samplers.RandomSampler(area.seed)
    if area.search.sampler == "tpe":
        # Ranges follow the budget and differ between trials, so each size is modelled alone.
        sampler = optuna.samplers.TPESampler(seed=area.seed, n_startup_trials=4, multivariate=False)
    return optuna.create_study(study_name=name, storage=storage, sampler=sampler, direction="minimize")


@contextmanager
def in_threads(trainer: NetworkTrainer) -> Iterator[Launcher]:
    cancelled = threading.Event()
    with thread_pool(min(cores(), LAG)) as pool:
        try:
            yield lambda spec: pool.submit(spec.train, trainer, cancelled.is_set).result
        finally:
            cancelled.set()  # on an error or Ctrl-C, running trials end with their epoch
            pool.shutdown(cancel_futures=True)


def find_best_trial(
    trainer: NetworkTrainer,
    area: Area,
    study: optuna.Study | None,
    launch: Launcher,
    report: Callable[[TrialResult], None],
) -> BestTrial:
    """The trial with the best validation score. A pinned network is the only trial, and needs no study."""
    if area.network:
        spec = TrialSpec(0, area.network, area.recipe, trial_seed(area.seed, 0), [])
        results = [TrialResult(0, area.network, launch(spec)())]
        report(results[0])
    else:
        results = _search(trainer, area, study or open_study(area), launch, report)
    if not (scored := {each.number: each.trained for each in results if each.trained}):
        raise TrainingError("Every trial diverged. Lower `recipe.learning_rate`.")
    number, trained = min(scored.items(), key=lambda item: item[1].curve.best)
    if isinstance(network := trained.network, ResidualCorrector) and trainer.base_score:
        # Trial, epoch and weight were all chosen on one validation period, so a small gain there is half luck.
        # A soft sensor's validation has only a few dozen samples, where a small gain is all luck.
        least = 0.5 if trainer.dataset.schema.horizon else 0.0
        shrinkage = float(np.interp(trained.curve.best / trainer.base_score, [0.6, 0.8], [1.0, least]))
        network = replace(network, correction_weight=network.correction_weight * shrinkage)
    return BestTrial(number, trained._replace(model=replace(trained.model, network=network)), trainer.score(network))


def _search(
    trainer: NetworkTrainer, area: Area, study: optuna.Study, launch: Launcher, report: Callable[[TrialResult], None]
) -> list[TrialResult]:
    base_parameters = trainer.other_parameters
    space = Space(area, trainer.widths, base_parameters)
    for name in area.search.families[: area.search.trials]:
        study.enqueue_trial({"family": name})
    results: list[TrialResult] = []
    running: deque[tuple[optuna.Trial, Architecture, Callable[[], TrainedNetwork]]] = deque()

    def start() -> None:
        trial = study.ask()
        architecture = space.suggest(trial)
        if violation := budget_violation(network_parameters(architecture, trainer.widths), base_parameters):
            study.tell(trial, state=TrialState.FAIL)
            raise TrainingError(f"The search offered a network outside the budget: {violation}.")
        earlier_curves = [each.trained.curve.validation for each in results if each.trained and space.anchored]
        spec = TrialSpec(trial.number, architecture, area.recipe, trial_seed(area.seed, trial.number), earlier_curves)
        running.append((trial, architecture, launch(spec)))

    def finish_oldest() -> None:
        trial, architecture, wait = running.popleft()
        try:
            result = TrialResult(trial.number, architecture, wait())
        except TrainingError:
            result = TrialResult(trial.number, architecture, None)
        score = result.trained.curve.best if result.trained else None
        if result.trained and score is not None:
            trial.report(score, len(result.trained.curve.validation))
        study.tell(trial, score if result.state == TrialState.COMPLETE else None, result.state)
        results.append(result)
        report(result)

    for _ in range(area.search.trials):
        if len(running) == LAG:
            finish_oldest()
        start()
    while running:
        finish_oldest()
    return results


def trial_seed(seed: int, number: int) -> int:
    return int(np.random.SeedSequence([seed, number]).generate_state(1)[0])


class Checkpoints(Protocol):
    def load_trial(self, number: int) -> bytes | None: ...

    def save_trial(self, number: int, checkpoint: bytes) -> None: ...


def with_checkpoints(
    launch: Launcher, trainer: NetworkTrainer, checkpoints: Checkpoints, restored: set[int]
) -> Launcher:
    """Restores a trial that has a checkpoint, and adds its number to `restored`. Any other is trained and saved."""

    def launch_or_restore(spec: TrialSpec) -> Callable[[], TrainedNetwork]:
        if saved := checkpoints.load_trial(spec.number):
            with suppress(SafetensorError):  # the file was cut short
                if (kept := trainer.restore(state_from_bytes(saved))).network.architecture == spec.architecture:
                    restored.add(spec.number)
                    return lambda: kept
        wait = launch(spec)

        def wait_and_save() -> TrainedNetwork:
            checkpoints.save_trial(spec.number, state_to_bytes((trained := wait()).to_state()))
            return trained

        return wait_and_save

    return launch_or_restore
