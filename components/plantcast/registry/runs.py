"""MLflow runs. They are written through a client, so that threads and tasks cannot lose their parent."""

import re
import tempfile
import threading
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from mlflow.entities import Metric, Param, RunTag
from mlflow.entities import Run as MlflowRun
from mlflow.exceptions import MlflowException

from ..errors import without_credentials
from ..forecaster.training_summary import RunRecord
from ..utils.leases import abandoned, lease
from .store import Store, every_page
from .versions import finish_registration, version_of_run

LEASE, HEARTBEAT, PARENT = "lease", "heartbeat", "mlflow.parentRunId"
_BEAT_SECONDS, _SILENT_SECONDS = 30, 600


def metric_key(prefix: str, tag: str) -> str:
    """MLflow allows few characters in a key. A changed name gets a checksum, so two tags never share one."""
    safe = re.sub(r"[^\w.\- ]", "_", tag)[:150]
    return f"{prefix}/{safe}" if safe == tag and tag.strip(".") else f"{prefix}/{safe}_{zlib.crc32(tag.encode()):08x}"


class Run:
    def __init__(
        self, store: Store, experiment: str, name: str, tags: Mapping[str, str], seconds_ago: float = 0
    ) -> None:
        self.store, self.client, self.experiment = store, store.client, experiment
        self._inherited = {key: tags[key] for key in (LEASE,) if key in tags}
        started = int(1000 * (time.time() - seconds_ago))
        self.id: str = self.client.create_run(experiment, started, dict(tags), name).info.run_id

    def child(self, name: str, tags: Mapping[str, str], seconds_ago: float = 0) -> "Run":
        return Run(self.store, self.experiment, name, {PARENT: self.id, **self._inherited, **tags}, seconds_ago)

    def log_child(self, name: str, record: RunRecord, failed: bool = False) -> None:
        """A child run that has just ended."""
        child = self.child(
            name, {key: str(value) for key, value in record.tags.items()}, record.metrics.get("fit_seconds", 0)
        )
        child.log(record)
        child.end("FAILED" if failed else "FINISHED")

    def log(self, record: RunRecord) -> None:
        """One batch: a call for each value would take thirty times as long. Curves start at step 1."""
        now = int(1000 * time.time())
        points = [(key, value, 0) for key, value in record.metrics.items()]
        points += [(key, value, step) for key, values in record.curves.items() for step, value in enumerate(values, 1)]
        self.client.log_batch(
            self.id,
            metrics=[Metric(key, value, now, step) for key, value, step in points if value == value],
            params=[Param(key, str(value)) for key, value in record.params.items()],
            tags=[RunTag(key, str(value)[:5000]) for key, value in record.tags.items()],
        )

    def log_folder(self, folder: Path, path: str) -> None:
        self.client.log_artifacts(self.id, str(folder), path)

    def end(self, status: str = "FINISHED") -> None:
        self.client.set_terminated(self.id, status)


@contextmanager
def open_run(store: Store, experiment_name: str, name: str, tags: Mapping[str, str]) -> Iterator[Run]:
    """A run that ends as FINISHED, FAILED with the reason, or KILLED."""
    with lease(lease_kind(store)) as held:
        run = Run(store, store.experiment(experiment_name), name, {**tags, LEASE: held})
        try:
            with heartbeat(store, run.id):
                yield run
        except BaseException as error:
            # If the store is what failed, its second error must not hide the first. The next job closes the run.
            with suppress(Exception):
                run.log(RunRecord(tags={"error": without_credentials(str(error)) or type(error).__name__}))
                run.end("FAILED" if isinstance(error, Exception) else "KILLED")
            raise
        run.end()


class RunInfo(NamedTuple):
    id: str
    status: str
    started: int  # in milliseconds since 1970
    record: RunRecord  # without curves


def find_runs(store: Store, experiment_name: str, *conditions: str, limit: int | None = None) -> list[RunInfo]:
    """Newest first."""
    if (experiment := store.client.get_experiment_by_name(experiment_name)) is None:
        return []
    search = partial(store.client.search_runs, max_results=limit or 1000)
    return [
        RunInfo(run.info.run_id, run.info.status, run.info.start_time, RunRecord(**run.data.to_dictionary()))
        for run in islice(every_page(search, [experiment.experiment_id], " and ".join(conditions)), limit)
    ]


def child_runs(store: Store, experiment_name: str, parent_id: str) -> list[RunInfo]:
    return find_runs(store, experiment_name, f"tags.`{PARENT}` = '{parent_id}'")


def training_runs(store: Store, plant: str, area: str, limit: int | None = None) -> list[RunInfo]:
    return find_runs(store, plant, f"tags.area = '{area}'", "tags.job = 'train'", limit=limit)


def delete_runs(store: Store, runs: list[RunInfo]) -> int:
    for run in runs:
        store.client.delete_run(run.id)
    return len(runs)


def write_artifact(store: Store, run_id: str, path: str, write: Callable[[Path], object]) -> None:
    """`write` is given the name of a temporary file."""
    folder, _, name = path.rpartition("/")
    with tempfile.TemporaryDirectory() as temporary:
        write(Path(temporary, name))
        store.client.log_artifact(run_id, str(Path(temporary, name)), folder or None)


def read_artifact(store: Store, run_id: str, path: str) -> bytes | None:
    """None if it, or its run, is gone."""
    with suppress(MlflowException, OSError), tempfile.TemporaryDirectory() as temporary:
        return Path(store.client.download_artifacts(run_id, path, temporary)).read_bytes()
    return None


def lease_kind(store: Store) -> str:
    """One home may be used with several stores."""
    return "mlflow" if store.in_home else f"mlflow-{zlib.crc32(store.uri.encode()):08x}"


@contextmanager
def heartbeat(store: Store, run_id: str) -> Iterator[None]:
    ended = threading.Event()

    def beat() -> None:
        while not ended.wait(_BEAT_SECONDS):
            with suppress(MlflowException):  # the next one may get through
                store.client.set_tag(run_id, HEARTBEAT, int(time.time()))

    if not store.in_home:
        threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def close_abandoned(store: Store, experiment_name: str) -> Iterator[MlflowRun]:
    """Closes the runs of dead jobs, and yields each for the caller to clear what else it left.

    A released file lock reveals a dead local job. A remote job is dead after ten minutes without a heartbeat.
    """
    for name in abandoned(lease_kind(store)):
        yield from _close(store, [each.experiment_id for each in store.client.search_experiments()], name)
    if not store.in_home:
        experiments = [store.experiment(experiment_name)]
        for run in store.client.search_runs(experiments, f"status = 'RUNNING' and tags.{LEASE} != ''"):
            last_sign = float(run.data.tags.get(HEARTBEAT, run.info.start_time / 1000))
            if PARENT not in run.data.tags and time.time() - last_sign > _SILENT_SECONDS:
                yield from _close(store, experiments, run.data.tags[LEASE])


def _close(store: Store, experiments: list[str], lease_name: str) -> Iterator[MlflowRun]:
    client = store.client
    for run in client.search_runs(experiments, f"tags.{LEASE} = '{lease_name}' and status != 'FINISHED'"):
        run_id = run.info.run_id
        if version := version_of_run(store, run_id):
            # A version is created only once its files are whole, so it lacks at most its alias.
            finish_registration(store, version)
            client.set_terminated(run_id, "FINISHED")
            continue
        for model in client.search_logged_models([run.info.experiment_id], f"source_run_id = '{run_id}'"):
            client.delete_logged_model(model.model_id)
        if run.info.status == "RUNNING":
            client.set_tag(run_id, "error", "Its process was killed.")
            client.set_terminated(run_id, "KILLED")
        yield run
