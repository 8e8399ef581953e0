"""An MLflow run, written through a client, so that threads and tasks cannot lose their parent."""

import re
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from mlflow.entities import Metric, Param, RunTag

from ..errors import without_credentials
from ..leases import lease
from .recovery import LEASE, PARENT, beating, lease_kind
from .store import Store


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

    def log(
        self,
        params: Mapping[str, Any] | None = None,
        metrics: Mapping[str, float] | None = None,
        curves: Mapping[str, Sequence[float]] | None = None,
        tags: Mapping[str, Any] | None = None,
    ) -> None:
        """One batch: a call for each value would take thirty times as long. Curves start at step 1."""
        now = int(1000 * time.time())
        points = [(key, value, 0) for key, value in (metrics or {}).items()]
        points += [(key, value, step) for key, values in (curves or {}).items() for step, value in enumerate(values, 1)]
        self.client.log_batch(
            self.id,
            metrics=[Metric(key, float(value), now, step) for key, value, step in points if value == value],
            params=[Param(key, str(value)) for key, value in (params or {}).items()],
            tags=[RunTag(key, str(value)[:5000]) for key, value in (tags or {}).items()],
        )

    def end(self, status: str = "FINISHED") -> None:
        self.client.set_terminated(self.id, status)


@contextmanager
def open_run(store: Store, experiment_name: str, name: str, tags: Mapping[str, str]) -> Iterator[Run]:
    """A run that ends as FINISHED, FAILED with the reason, or KILLED."""
    with lease(lease_kind(store)) as held:
        run = Run(store, store.experiment(experiment_name), name, {**tags, LEASE: held})
        try:
            with beating(store, run.id):
                yield run
        except BaseException as error:
            # If the store is what failed, its second error must not hide the first. The next job closes the run.
            with suppress(Exception):
                run.log(tags={"error": without_credentials(str(error)) or type(error).__name__})
                run.end("FAILED" if isinstance(error, Exception) else "KILLED")
            raise
        run.end()
