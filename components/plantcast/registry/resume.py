"""Resuming a training that was stopped, in the next run with the same records, settings and code."""

from contextlib import suppress

from mlflow.exceptions import MlflowException

from ..forecaster.training_summary import RunRecord
from .runs import PARENT, Run, child_runs, find_runs, read_artifact, write_artifact
from .store import Store
from .versions import version_of_run

_INPUTS, _FIRST, _DELIVERED = "inputs_digest", "first_attempt", "delivered"
_CHECKPOINTS = "checkpoints"


class ResumeState:
    """Takes over from the last run with these inputs, if its command never delivered a result.

    The first of the runs that have worked on one training holds the checkpoints for all of them.
    """

    def __init__(self, run: Run, experiment_name: str, inputs_digest: str) -> None:
        self._store, self._client, self.first = run.store, run.client, run.id
        for last in find_runs(run.store, experiment_name, f"tags.{_INPUTS} = '{inputs_digest}'", limit=1):
            if last.status != "RUNNING" and _DELIVERED not in last.record.tags:
                self.first = last.record.tags[_FIRST]
        self.resumed = self.first != run.id
        earlier = find_runs(run.store, experiment_name, f"tags.{_FIRST} = '{self.first}'") if self.resumed else []
        run.log(RunRecord(tags={_INPUTS: inputs_digest, _FIRST: self.first}))
        self._saved = {each.path for each in run.client.list_artifacts(self.first, _CHECKPOINTS)} if earlier else set()
        self.version = next(filter(None, (version_of_run(run.store, each.id) for each in earlier)), None)
        self.logged_trials: set[str] = set()
        for attempt in [] if self.version else earlier:
            for trial in child_runs(run.store, experiment_name, attempt.id):
                if trial.status != "KILLED":
                    run.client.set_tag(trial.id, PARENT, run.id)
                    self.logged_trials.add(trial.record.tags["optuna_trial"])

    def save_trial(self, name: str, checkpoint: bytes) -> None:
        write_artifact(self._store, self.first, _path(name), lambda file: file.write_bytes(checkpoint))

    def load_trial(self, name: str) -> bytes | None:
        return read_artifact(self._store, self.first, _path(name)) if _path(name) in self._saved else None

    def delete_checkpoints(self) -> None:
        location = self._client.get_run(self.first).info.artifact_uri
        with suppress(MlflowException, OSError):  # an account that may not delete only wastes some space
            self._store.artifacts(location).delete_artifacts(_CHECKPOINTS)


def mark_delivered(store: Store, run_id: str) -> None:
    """From now on, the same command trains anew."""
    store.client.set_tag(run_id, _DELIVERED, "true")


def _path(name: str) -> str:
    return f"{_CHECKPOINTS}/{name}.safetensors"
