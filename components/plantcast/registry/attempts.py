"""A training that was cut short goes on in the next run with the same records, settings and code."""

import tempfile
from contextlib import suppress
from pathlib import Path

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from .recovery import PARENT
from .runs import Run
from .store import Store
from .versions import version_of_run

_INPUTS, _FIRST, _DELIVERED = "inputs_digest", "first_attempt", "delivered"
_CHECKPOINTS = "checkpoints"


class Attempts:
    """The runs that have worked on one training. The first holds the finished trials' weights for all."""

    def __init__(self, run: Run) -> None:
        self.run, self.first = run, run.id
        self.logged_trials: set[int] = set()
        self.version: ModelVersion | None = None
        self._kept: set[str] = set()

    @property
    def resumed(self) -> bool:
        return self.first != self.run.id

    def join(self, inputs_digest: str) -> None:
        """Take over from the last run with these inputs, if its command never got to deliver a result."""
        run, client = self.run, self.run.client
        for last in client.search_runs([run.experiment], f"tags.{_INPUTS} = '{inputs_digest}'", max_results=1):
            if last.info.status != "RUNNING" and _DELIVERED not in last.data.tags:
                self.first = last.data.tags[_FIRST]
        run.log(tags={_INPUTS: inputs_digest, _FIRST: self.first})
        if not self.resumed:
            return
        self._kept = {each.path for each in client.list_artifacts(self.first, _CHECKPOINTS)}
        attempts = client.search_runs([run.experiment], f"tags.{_FIRST} = '{self.first}'")
        earlier = [each.info.run_id for each in attempts if each.info.run_id != run.id]
        self.version = next(filter(None, (version_of_run(run.store, each) for each in earlier)), None)
        if self.version is None:
            for each in earlier:
                self._adopt_trials(each)

    def _adopt_trials(self, parent: str) -> None:
        ended = f"tags.`{PARENT}` = '{parent}' and status != 'KILLED'"
        for trial in self.run.client.search_runs([self.run.experiment], ended, max_results=10_000):
            self.run.client.set_tag(trial.info.run_id, PARENT, self.run.id)
            self.logged_trials.add(int(trial.data.tags["optuna_trial"]))

    def keep_trial(self, number: int, checkpoint: bytes) -> None:
        with tempfile.TemporaryDirectory() as temporary:
            path = Path(temporary, f"{number}.safetensors")
            path.write_bytes(checkpoint)
            self.run.client.log_artifact(self.first, str(path), _CHECKPOINTS)

    def kept_trial(self, number: int) -> bytes | None:
        if (path := f"{_CHECKPOINTS}/{number}.safetensors") not in self._kept:
            return None
        with tempfile.TemporaryDirectory() as temporary:
            return Path(self.run.client.download_artifacts(self.first, path, temporary)).read_bytes()

    def drop_checkpoints(self) -> None:
        location = self.run.client.get_run(self.first).info.artifact_uri
        with suppress(MlflowException, OSError):  # an account that may not delete only wastes some space
            self.run.store.artifacts(location).delete_artifacts(_CHECKPOINTS)


def mark_delivered(store: Store, run_id: str) -> None:
    """From now on, the same command trains anew."""
    store.client.set_tag(run_id, _DELIVERED, "true")
