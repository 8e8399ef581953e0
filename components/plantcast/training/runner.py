"""Where the pipeline's steps run. This runner calls them in this process; the flows' runners use Prefect and Dask."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from .search import Launcher, in_threads
from .trainer import NetworkTrainer

Item = TypeVar("Item")
Result = TypeVar("Result")


class Runner:
    def step(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """One step of the pipeline, named after its function."""
        return function(*arguments)

    def compute(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """The heavy part of a step. It writes to no store, so it may run on another machine, or twice."""
        return function(*arguments)

    def trials(self, trainer: NetworkTrainer) -> AbstractContextManager[Launcher]:
        return in_threads(trainer)

    def map(self, work: Callable[[Item], Result], areas: Iterable[Item]) -> Iterable[Result]:
        """One area after another, as each keeps every core busy."""
        return map(work, areas)

    def tags(self) -> dict[str, str]:
        """For the lineage of an MLflow run."""
        return {}
