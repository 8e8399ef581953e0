"""Heavy work as Prefect tasks on a Dask cluster.

Workers get their inputs and give their results over the network, and write to no store.
So they share no folder with the client, and Dask can repeat whatever a lost worker was doing.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any

import distributed
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.context import SettingsContext, TaskRunContext
from prefect.settings import Profile, Settings, get_current_settings
from prefect_dask import DaskTaskRunner

from plantcast.errors import StoreError, cause_of
from plantcast.provenance import source_digest
from plantcast.training.allocator import keep_freed_memory
from plantcast.training.pipeline import Item, Result
from plantcast.training.search import Launcher, TrialSpec
from plantcast.training.trainer import NetworkTrainer, TrainedNetwork
from plantcast.utils.threads import single_threaded

from .prefect_api import ask_api, started_task_runs
from .runners import PrefectRunner

_MAX_AREAS_AT_ONCE = 16  # the client holds each one's records
_NO_SCHEDULER = "The Dask scheduler was lost. Start it again, and run the same command."
_WORKERLESS_SECONDS = 300

_open: ContextVar["DaskRunner | None"] = ContextVar("cluster", default=None)


@task(cache_policy=NO_CACHE, persist_result=False)
def _on_worker(call: Callable[..., Result], shared: list[Any], digest: str) -> Result:
    if digest != source_digest():
        raise StoreError("A Dask worker has another version of Plantcast. Install the same one everywhere.")
    keep_freed_memory()
    with single_threaded():
        return call(*shared)


class DaskRunner(PrefectRunner):
    def __init__(self, runner: DaskTaskRunner) -> None:
        super().__init__()
        self._runner, self._client = runner, runner.client
        self._stopping = threading.Event()

    def compute(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return self._start(function.__name__, partial(function, *arguments))()

    @contextmanager
    def trials(self, trainer: NetworkTrainer) -> Iterator[Launcher]:
        # Sent once for all trials. As a task's result it outlives a worker; scattered data would not.
        shared = self._client.submit(partial(lambda same: same, trainer), pure=False)

        def launch(spec: TrialSpec) -> Callable[[], TrainedNetwork]:
            return self._start(f"trial {spec.number}", partial(TrialSpec.train, spec), shared)

        yield launch

    def map(self, work: Callable[[Item], Result], areas: Iterable[Item]) -> list[Result]:
        # One more than the workers can take, as some area is always busy on the client.
        with ThreadPoolExecutor(min(self._threads() + 1, _MAX_AREAS_AT_ONCE)) as pool:
            try:
                return [each.result() for each in [pool.submit(copy_context().run, work, area) for area in areas]]
            except BaseException:
                self._stopping.set()
                pool.shutdown(cancel_futures=True)
                raise

    def check_workers(self) -> None:
        if not self._threads():
            raise StoreError("The Dask cluster has no workers. Start one with `dask worker`.")
        for worker, problem in self._client.run(_problem_with_prefect, get_current_settings()).items():
            if problem:
                raise StoreError(
                    f"The Dask worker {worker} cannot use Prefect: {problem}. "
                    "Set PREFECT_API_URL to a server that the workers can reach."
                )

    def _threads(self) -> int:
        try:
            return sum(self._client.nthreads().values())
        except (OSError, RuntimeError, AttributeError):
            raise StoreError(_NO_SCHEDULER) from None

    def _start(self, name: str, call: Callable[..., Result], *shared: distributed.Future) -> Callable[[], Result]:
        parameters = {"call": call, "shared": list(shared), "digest": source_digest()}
        named = _on_worker.with_options(name=name.split()[0], task_run_name=name)
        # Prefect would send along the calling step's arguments, which hold open connections.
        outside_step = copy_context()
        outside_step.run(TaskRunContext.__var__.set, None)  # type: ignore[arg-type]
        future = outside_step.run(lambda: self._runner.submit(named, parameters))

        def wait() -> Result:
            self._wait(future.wrapped_future)
            try:
                result: Any = future.result()
            except CancelledError:
                raise StoreError(_NO_SCHEDULER) from None
            except distributed.KilledWorker:
                raise StoreError(
                    f"Each Dask worker that took up '{name}' died. See their logs; they may lack memory."
                ) from None
            started_task_runs.append(future.task_run_id)
            return result

        return wait

    def _wait(self, future: distributed.Future) -> None:
        """Dask itself would wait for ever on a cluster that has lost its workers."""
        last_worker_seen = time.monotonic()
        while not future.done():
            with suppress(TimeoutError, CancelledError):
                future.exception(timeout=1)
            if self._stopping.is_set():
                raise KeyboardInterrupt  # only the main thread gets the signal
            if future.done() or self._threads():
                last_worker_seen = time.monotonic()
            elif time.monotonic() - last_worker_seen > _WORKERLESS_SECONDS:
                raise StoreError("The Dask cluster lost all its workers. Start some, and run the same command again.")


def _problem_with_prefect(settings: Settings) -> str | None:
    try:
        with SettingsContext(profile=Profile(name="client"), settings=settings):
            ask_api(5)
    except Exception as error:
        return cause_of(error)
    return None


@contextmanager
def open_cluster(address: str) -> Iterator[DaskRunner]:
    """The areas of one flow share its connection."""
    if cluster := _open.get():
        yield cluster
        return
    with ExitStack() as stack:
        runner = stack.enter_context(DaskTaskRunner(address=address, client_kwargs={"timeout": 10}))
        try:
            cluster = DaskRunner(runner)
            cluster.check_workers()
        except StoreError:
            raise
        except Exception as error:
            raise StoreError(
                f"Cannot use the Dask cluster at {address}: {cause_of(error)}. "
                "Check PLANTCAST_DASK_ADDRESS, and that the workers have Plantcast installed."
            ) from None
        stack.callback(_open.reset, _open.set(cluster))
        yield cluster
