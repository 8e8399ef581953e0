"""Closing the runs of jobs that died.

A released file lock reveals a dead local job. A remote job is dead after ten minutes without a heartbeat.
"""

import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mlflow.entities import Run as RunRecord
from mlflow.exceptions import MlflowException

from ..utils.leases import abandoned
from .store import Store
from .versions import finish_registration, version_of_run

LEASE, HEARTBEAT, PARENT = "lease", "heartbeat", "mlflow.parentRunId"
_BEAT_SECONDS, _SILENT_SECONDS = 30, 600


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


def close_abandoned(store: Store, experiment_name: str) -> Iterator[RunRecord]:
    """Yields each run as it is closed, for the caller to clear what else it left."""
    for name in abandoned(lease_kind(store)):
        yield from _close(store, [each.experiment_id for each in store.client.search_experiments()], name)
    if not store.in_home:
        experiments = [store.experiment(experiment_name)]
        for run in store.client.search_runs(experiments, f"status = 'RUNNING' and tags.{LEASE} != ''"):
            last_sign = float(run.data.tags.get(HEARTBEAT, run.info.start_time / 1000))
            if PARENT not in run.data.tags and time.time() - last_sign > _SILENT_SECONDS:
                yield from _close(store, experiments, run.data.tags[LEASE])


def _close(store: Store, experiments: list[str], lease_name: str) -> Iterator[RunRecord]:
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
