"""Where the heavy work is done: on the Dask cluster at `PLANTCAST_DASK_ADDRESS`, or else in this process."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

from plantcast.errors import ConfigError
from plantcast.training.networks import Workshop
from plantcast.training.search import Launcher, in_threads

Result = TypeVar("Result")


class Compute:
    """This process."""

    def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return function(*arguments)

    def trials(self, workshop: Workshop) -> AbstractContextManager[Launcher]:
        return in_threads(workshop)

    def map_areas(self, train_one: Callable[[str], Result], names: list[str]) -> list[Result]:
        """One after another, as each keeps every core busy."""
        return list(map(train_one, names))


@contextmanager
def open_compute() -> Iterator[Compute]:
    if not (address := os.environ.get("PLANTCAST_DASK_ADDRESS")):
        yield Compute()
        return
    try:
        from .cluster import open_cluster
    except ImportError:
        raise ConfigError("PLANTCAST_DASK_ADDRESS is set, but Dask is missing. Install the `dask` extra.") from None
    with open_cluster(address) as cluster:
        yield cluster
