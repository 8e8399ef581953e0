"""Parallel jobs that each use one core, so that results do not depend on the number of cores."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

import scipy.linalg  # noqa: F401  (its own BLAS can be limited only once it is loaded)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_blas = cache(lambda: ThreadpoolController().select(user_api="blas"))
_lock, _limit, _holders = threading.Lock(), ExitStack(), 0


@contextmanager
def single_threaded() -> Iterator[None]:
    """Limit BLAS and torch to one thread. Sums split over threads round differently, and our matrices are small.

    BLAS has one limit for the whole process, so the last thread to leave restores it.
    """
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(_blas().limit(limits=1))
        _holders += 1
    torch_threads = _set_torch_threads(1)
    try:
        yield
    finally:
        _set_torch_threads(torch_threads)
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_pool(threads: int) -> ThreadPoolExecutor:
    """OpenMP keeps its limit for each thread, so a new thread would start on all cores."""
    return ThreadPoolExecutor(threads, initializer=_set_torch_threads, initargs=(1,))


def parallel_map(job: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    # Past eight, the interpreter lock leaves nothing to gain and memory still grows.
    with single_threaded(), thread_pool(min(cores(), 8)) as pool:
        return list(pool.map(job, items))


def _set_torch_threads(count: int) -> int:
    """Returns the former count. Only training imports torch, and another thread may be midway through that."""
    torch = sys.modules.get("torch")
    if not (torch and hasattr(torch, "set_num_threads")):
        return count
    if (former := torch.get_num_threads()) != count:
        torch.set_num_threads(count)
    return former
