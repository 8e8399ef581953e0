"""Independent jobs run side by side, each on one core, so results do not depend on the number of cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")


def use_one_core_per_job() -> None:
    """Sums split over threads round differently, and these matrices are too small to gain from it."""
    torch.set_num_threads(1)
    threadpool_limits(1)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_pool(threads: int) -> ThreadPoolExecutor:
    """OpenMP's limit is kept for each thread, so a new one would start on all cores, and round differently."""
    return ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))


def side_by_side(job: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    # Past eight, the interpreter lock leaves nothing to gain and memory still grows.
    with thread_pool(min(cores(), 8)) as pool:
        return list(pool.map(job, items))
