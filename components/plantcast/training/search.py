"""The Optuna search. Trials train side by side, yet the result does not depend on timing or cores.

A trial is sampled and pruned knowing only the trials at least `LAG` before it, which have all been told.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import median
from typing import NamedTuple, Protocol

import numpy as np
import optuna
from optuna.storages import BaseStorage
from optuna.trial import TrialState

from ..config import Architecture, Area, Recipe
from ..errors import TrainingError
from ..models.budget import budget_breach
from ..threads import cores, thread_pool
from .networks import Trained, Workshop
from .space import Space, network_parameters

LAG = 4
_WARM_UP_SHARE = 0.1  # of the recipe's epochs, before a trial can be pruned


class Candidate(NamedTuple):
    """All that decides a trial's result, so that it can train anywhere."""

    number: int
    architecture: Architecture
    recipe: Recipe
    seed: int
    rivals: list[list[float]]  # the validation curves of earlier trials

    def train(self, workshop: Workshop, abandoned: Callable[[], bool] = lambda: False) -> Trained:
        return workshop.train(
            self.architecture, self.recipe, self.seed, lambda epoch, best: abandoned() or self._behind(epoch, best)
        )

    def _behind(self, epoch: int, best: float) -> bool:
        """The median rule: worse than half of the earlier trials were after as many epochs."""
        if len(self.rivals) < 2 or not _WARM_UP_SHARE * self.recipe.epochs <= epoch < self.recipe.epochs:
            return False
        return best > median(min(curve[:epoch]) for curve in self.rivals)


# Starts a candidate's training, and returns the call that waits for it.
Launcher = Callable[[Candidate], Callable[[], Trained]]


class TrialResult(NamedTuple):
    number: int
    architecture: Architecture
    trained: Trained | None  # None if it diverged

    @property
    def state(self) -> TrialState:
        if self.trained is None:
            return TrialState.FAIL
        return TrialState.PRUNED if self.trained.curve.pruned else TrialState.COMPLETE


class Winner(NamedTuple):
    number: int
    trained: Trained


class Tracker(Protocol):
    def trial_finished(self, result: TrialResult) -> None: ...


def open_study(area: Area, name: str, storage: BaseStorage | None = None) -> optuna.Study:
    sampler: optuna.samplers.BaseSampler = optuna.samplers.RandomSampler(area.seed)
    if area.search.sampler == "tpe":
        # Ranges follow the budget and differ between trials, so each size is modelled alone.
        sampler = optuna.samplers.TPESampler(seed=area.seed, n_startup_trials=4, multivariate=False)
    return optuna.create_study(study_name=name, storage=storage, sampler=sampler, direction="minimize")


@contextmanager
def in_threads(workshop: Workshop) -> Iterator[Launcher]:
    abandoned = threading.Event()
    with thread_pool(min(cores(), LAG)) as pool:
        try:
            yield lambda candidate: pool.submit(candidate.train, workshop, abandoned.is_set).result
        finally:
            abandoned.set()  # on an error or Ctrl-C, running trials end with their epoch
            pool.shutdown(cancel_futures=True)


def search(workshop: Workshop, area: Area, study: optuna.Study, tracker: Tracker, launch: Launcher) -> Winner:
    """The trial with the best validation score, of `area.search.trials` trained ones."""
    base_parameters = workshop.base.base.parameters() if workshop.base else 0
    space = Space(area, workshop.widths, base_parameters)
    for name in area.search.families[: area.search.trials]:
        study.enqueue_trial({"family": name})
    results: list[TrialResult] = []
    running: deque[tuple[optuna.Trial, Architecture, Callable[[], Trained]]] = deque()

    def start() -> None:
        trial = study.ask()
        architecture = space.suggest(trial)
        if breach := budget_breach(network_parameters(architecture, workshop.widths), base_parameters):
            study.tell(trial, state=TrialState.FAIL)
            raise TrainingError(f"The search offered a candidate outside the budget: {breach}.")
        rivals = [each.trained.curve.validation for each in results if each.trained and space.anchored]
        candidate = Candidate(trial.number, architecture, area.recipe, trial_seed(area.seed, trial.number), rivals)
        running.append((trial, architecture, launch(candidate)))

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
        tracker.trial_finished(result)

    for _ in range(area.search.trials):
        if len(running) == LAG:
            finish_oldest()
        start()
    while running:
        finish_oldest()

    scored = [Winner(each.number, each.trained) for each in results if each.trained]
    if not scored:
        raise TrainingError("Every trial diverged. Lower `recipe.learning_rate`.")
    return min(scored, key=lambda each: each.trained.curve.best)


def trial_seed(seed: int, number: int) -> int:
    return int(np.random.SeedSequence([seed, number]).generate_state(1)[0])
