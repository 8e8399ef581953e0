"""The Optuna search. Trials train side by side, yet the result does not depend on timing or cores.

A trial is sampled and pruned knowing only the trials at least `LAG` before it, which have all been told.
"""

import threading
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from statistics import median
from typing import NamedTuple, Protocol

import numpy as np
import optuna
from optuna.storages import BaseStorage
from optuna.trial import TrialState

from ..config import Architecture, Area
from ..errors import TrainingError
from ..models.budget import budget_breach
from .networks import Trained, Workshop
from .space import Space, network_parameters
from .threads import cores

LAG = 4
_WARM_UP_SHARE = 0.1  # of the recipe's epochs, before a trial can be pruned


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


def search(workshop: Workshop, area: Area, study: optuna.Study, tracker: Tracker) -> Winner:
    """The trial with the best validation score, of `area.search.trials` trained ones."""
    base_parameters = workshop.base.base.parameters() if workshop.base else 0
    space = Space(area, workshop.widths, base_parameters)
    for name in area.search.families[: area.search.trials]:
        study.enqueue_trial({"family": name})
    results: list[TrialResult] = []
    running: deque[tuple[optuna.Trial, Architecture, Future[Trained]]] = deque()
    abandoned = threading.Event()

    def start(pool: ThreadPoolExecutor) -> None:
        trial = study.ask()
        architecture = space.suggest(trial)
        if breach := budget_breach(network_parameters(architecture, workshop.widths), base_parameters):
            study.tell(trial, state=TrialState.FAIL)
            raise TrainingError(f"The search offered a candidate outside the budget: {breach}.")
        rivals = [each.trained.curve.validation for each in results if each.trained and space.anchored]
        warm_up = _WARM_UP_SHARE * area.recipe.epochs

        def prune(epoch: int, best: float) -> bool:
            return abandoned.is_set() or (warm_up <= epoch < area.recipe.epochs and _behind(best, epoch, rivals))

        seed = trial_seed(area.seed, trial.number)
        running.append((trial, architecture, pool.submit(workshop.train, architecture, area.recipe, seed, prune)))

    def finish_oldest() -> None:
        trial, architecture, future = running.popleft()
        try:
            result = TrialResult(trial.number, architecture, future.result())
        except TrainingError:
            result = TrialResult(trial.number, architecture, None)
        score = result.trained.curve.best if result.trained else None
        if result.trained and score is not None:
            trial.report(score, len(result.trained.curve.validation))
        study.tell(trial, score if result.state == TrialState.COMPLETE else None, result.state)
        results.append(result)
        tracker.trial_finished(result)

    with ThreadPoolExecutor(min(cores(), LAG)) as pool:
        try:
            for _ in range(area.search.trials):
                if len(running) == LAG:
                    finish_oldest()
                start(pool)
            while running:
                finish_oldest()
        finally:
            abandoned.set()  # on an error or Ctrl-C, running trials end with their epoch
            pool.shutdown(cancel_futures=True)

    scored = [Winner(each.number, each.trained) for each in results if each.trained]
    if not scored:
        raise TrainingError("Every trial diverged. Lower `recipe.learning_rate`.")
    return min(scored, key=lambda each: each.trained.curve.best)


def trial_seed(seed: int, number: int) -> int:
    return int(np.random.SeedSequence([seed, number]).generate_state(1)[0])


def _behind(best: float, epoch: int, rivals: list[list[float]]) -> bool:
    """The median rule: worse than half of the earlier trials were after as many epochs."""
    return len(rivals) >= 2 and best > median(min(curve[:epoch]) for curve in rivals)
