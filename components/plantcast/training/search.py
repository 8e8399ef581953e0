"""The Optuna search. Trials train in parallel, yet the result does not depend on timing or cores.

A trial is sampled and pruned knowing only the trials at least `LAG` before it, which have all finished.
A recipe of one cycle is searched by successive halving: all trials train briefly, and the best ones again for longer.
"""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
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
from ..utils.state import state_from_bytes, state_to_bytes
from ..utils.threads import cores, thread_pool
from .space import Space, network_parameters
from .trainer import NetworkTrainer, TrainedNetwork
from .variants import Choices

LAG = 4
_WARM_UP_SHARE = 0.1  # of the recipe's epochs, before a trial can be pruned
_RUNGS = (1 / 16, 1 / 4, 1)  # the shares of the recipe's epochs
_PROMOTED = 2
_FULL_WORK = 400_000  # weights times steps of a window: a network that costs more gets fewer epochs, down to a quarter
_PROMISING = 1.5  # a briefly trained network may yet win if its error is within this multiple of the base forecast's
_WORTH_MORE = 0.97  # of its error, after the second rung


class TrialSpec(NamedTuple):
    """All that decides a trial's result, so that it can train anywhere."""

    number: int
    architecture: Architecture
    recipe: Recipe
    seed: int
    earlier_curves: list[list[float]]  # the validation curves of earlier trials
    rung: int = 0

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
    rung: int = 0

    @property
    def rank(self) -> float:
        """Networks with no weight in the blend all score alike, so the network's own error breaks the tie."""
        return self.trained.score * self.trained.curve.best**0.01 if self.trained else math.inf

    @property
    def state(self) -> TrialState:
        if self.trained is None:
            return TrialState.FAIL
        return TrialState.PRUNED if self.trained.curve.pruned else TrialState.COMPLETE


class BestTrial(NamedTuple):
    number: int
    trained: TrainedNetwork  # with its blend weights shrunk
    score: float  # on validation, after that
    choices: Choices


class Reports(NamedTuple):
    progress: Callable[[TrialResult], None]  # after each training
    final: Callable[[TrialResult], None]  # once for each trial, as soon as it is sure not to train again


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
    trainer: NetworkTrainer, area: Area, study: optuna.Study | None, launch: Launcher, reports: Reports
) -> BestTrial:
    """The trial with the best validation score. A pinned network is the only trial, and needs no study."""
    leaders: list[TrialResult] = []

    def report(result: TrialResult) -> None:
        reports.progress(result)
        leaders[:] = sorted([*leaders, result], key=lambda each: each.rank)
        if len(leaders) > (_PROMOTED if area.recipe.patience is None else 1):
            reports.final(leaders.pop())

    if area.network:
        report(TrialResult(0, area.network, launch(_spec(trainer, area, 0, area.network, 0))()))
    else:
        _search(trainer, area, study or open_study(area), launch, report)
    if area.recipe.patience is None:
        leaders = _trained_longer(trainer, area, leaders, launch, reports.progress)
    for result in leaders:
        reports.final(result)
    if not (trained := leaders[0].trained):
        raise TrainingError("Every trial diverged. Lower `recipe.learning_rate`.")
    return BestTrial(leaders[0].number, *trainer.with_shrunk_weights(trained), trainer.choices)


def _spec(trainer: NetworkTrainer, area: Area, number: int, architecture: Architecture, rung: int) -> TrialSpec:
    recipe = area.recipe
    if recipe.patience is None:
        work = network_parameters(architecture, trainer.widths) * (architecture.history + trainer.widths.horizon)
        share = _RUNGS[rung] * float(np.clip(_FULL_WORK / work, 0.25, 1))
        recipe = recipe.model_copy(update={"epochs": math.ceil(share * recipe.epochs)})
    return TrialSpec(number, architecture, recipe, trial_seed(area.seed, number), [], rung)


def _result(spec: TrialSpec, wait: Callable[[], TrainedNetwork]) -> TrialResult:
    try:
        return TrialResult(spec.number, spec.architecture, wait(), spec.rung)
    except TrainingError:
        return TrialResult(spec.number, spec.architecture, None, spec.rung)


def _trained_longer(
    trainer: NetworkTrainer,
    area: Area,
    leaders: list[TrialResult],
    launch: Launcher,
    report: Callable[[TrialResult], None],
) -> list[TrialResult]:
    """Each leader's best result, the best first. The last rung is for the one that gained most from the second."""
    best, base = {each.number: each for each in leaders}, trainer.base_score or math.inf
    promoted = [
        each
        for each in leaders
        if each.trained and (each.trained.score < _WORTH_MORE * base or each.trained.curve.best < _PROMISING * base)
    ]
    for rung in range(1, len(_RUNGS)):
        specs = [_spec(trainer, area, each.number, each.architecture, rung) for each in promoted]
        specs = [
            spec
            for spec, each in zip(specs, promoted, strict=True)
            if each.trained and spec.recipe.epochs > each.trained.epochs
        ]
        gained = [each for each in promoted if each.number not in {spec.number for spec in specs}]
        for spec, wait in [(spec, launch(spec)) for spec in specs]:
            report(result := _result(spec, wait))
            if result.rank < _WORTH_MORE * leaders[0].rank:
                gained.append(result)
            best[spec.number] = min(best[spec.number], result, key=lambda each: each.rank)
        promoted = sorted(gained, key=lambda each: each.rank)[:1]
    return sorted(best.values(), key=lambda each: each.rank)


def _search(
    trainer: NetworkTrainer, area: Area, study: optuna.Study, launch: Launcher, report: Callable[[TrialResult], None]
) -> None:
    base_parameters, dataset = trainer.other_parameters, trainer.dataset
    days = len(dataset.split.train) / (dataset.schema.grid.steps_a_day or math.inf)
    space = Space(area, trainer.widths, base_parameters, days)
    for first in space.first_trials()[: area.search.trials]:
        study.enqueue_trial(first)
    curves: list[list[float]] = []
    running: deque[tuple[optuna.Trial, TrialSpec, Callable[[], TrainedNetwork]]] = deque()

    def start() -> None:
        trial = study.ask()
        architecture = space.suggest(trial)
        if violation := budget_violation(network_parameters(architecture, trainer.widths), base_parameters):
            study.tell(trial, state=TrialState.FAIL)
            raise TrainingError(f"The search offered a network outside the budget: {violation}.")
        spec = _spec(trainer, area, trial.number, architecture, 0)._replace(earlier_curves=list(curves))
        running.append((trial, spec, launch(spec)))

    def finish_oldest() -> None:
        trial, spec, wait = running.popleft()
        if (result := _result(spec, wait)).trained:
            trial.report(result.rank, len(result.trained.curve.validation))
            if space.anchored and area.recipe.patience:  # halfway through a cycle, a curve says little
                curves.append(result.trained.curve.validation)
        study.tell(trial, result.rank if result.state == TrialState.COMPLETE else None, result.state)
        report(result)

    for _ in range(area.search.trials):
        if len(running) == LAG:
            finish_oldest()
        start()
    while running:
        finish_oldest()


def trial_seed(seed: int, number: int) -> int:
    return int(np.random.SeedSequence([seed, number]).generate_state(1)[0])


class Checkpoints(Protocol):
    def load_trial(self, name: str) -> bytes | None: ...

    def save_trial(self, name: str, checkpoint: bytes) -> None: ...


def with_checkpoints(
    launch: Launcher, trainer: NetworkTrainer, checkpoints: Checkpoints, restored: set[tuple[int, int]]
) -> Launcher:
    """Restores a trial that has a checkpoint, and notes it in `restored`. Any other is trained and saved."""

    def launch_or_restore(spec: TrialSpec) -> Callable[[], TrainedNetwork]:
        if saved := checkpoints.load_trial(name := f"{spec.number}-{spec.rung}"):
            with suppress(SafetensorError):  # the file was cut short
                if (kept := trainer.restore(state_from_bytes(saved))).network.architecture == spec.architecture:
                    restored.add((spec.number, spec.rung))
                    return lambda: kept
        wait = launch(spec)

        def wait_and_save() -> TrainedNetwork:
            checkpoints.save_trial(name, state_to_bytes((trained := wait()).to_state()))
            return trained

        return wait_and_save

    return launch_or_restore
