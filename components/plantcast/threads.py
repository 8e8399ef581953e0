"""Independent jobs run side by side, each on one core, so results do not depend on the number of cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

import scipy.linalg  # noqa: F401  (its own BLAS can be limited only once it is loaded)
import torch
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


def use_one_core_per_job() -> None:
    """Sums split over threads round differently, and these matrices are too small to gain from it."""
    torch.set_num_threads(1)
    _libraries().limit(limits=1)


def on_one_core() -> AbstractContextManager:
    """For work inside a user's own program, where a busy machine makes threaded BLAS many times slower."""
    return _libraries().limit(limits=1, user_api="blas")


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_pool(threads: int) -> ThreadPoolExecutor:
    """OpenMP's limit is kept for each thread, so a new one would start on all cores, and round differently."""
    return ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))


def side_by_side(job: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    # Past eight, the interpreter lock leaves nothing to gain and memory still grows.
    with thread_pool(min(cores(), 8)) as pool:
        return list(pool.map(job, items))
