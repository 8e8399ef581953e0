"""The MLflow store: the team's server if `MLFLOW_TRACKING_URI` is set, or else SQLite in the home folder."""

import os
from pathlib import Path
from urllib.parse import quote

import mlflow
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from ..errors import StoreError, without_credentials
from ..home import home


def embedded_uri(folder: Path) -> str:
    return f"sqlite:///{quote((folder / 'mlflow.db').as_posix(), safe='/: ')}"


class Store:
    def __init__(self) -> None:
        given = os.environ.get("MLFLOW_TRACKING_URI")
        self.uri = given or embedded_uri(home())
        self.embedded = self.uri.startswith("sqlite")
        try:
            # Two processes that create one SQLite store at once crash one of them.
            with FileLock(home() / "mlflow.lock"):
                self.client = MlflowClient(self.uri, os.environ.get("MLFLOW_REGISTRY_URI") or self.uri)
                self.client.search_experiments(max_results=1)
                self.client.search_registered_models(max_results=1)
        except Exception as error:
            cause = without_credentials(str(error)).splitlines()[0][:300]
            cure = "Check MLFLOW_TRACKING_URI." if given else "Check PLANTCAST_HOME."
            raise StoreError(f"Cannot use MLflow at {without_credentials(self.uri)}: {cause} {cure}") from None

    def experiment(self, name: str) -> str:
        """The id of the experiment, which is created on first use."""
        if (found := self.client.get_experiment_by_name(name)) is None:
            # MLflow's own default would follow the working directory.
            location = (home() / "artifacts").as_uri() if self.embedded else None
            try:
                return self.client.create_experiment(
                    name, location, {"mlflow.experimentKind": "custom_model_development"}
                )
            except MlflowException:
                if (found := self.client.get_experiment_by_name(name)) is None:  # unless another run just made it
                    raise
        if found.lifecycle_stage == "deleted":
            raise StoreError(f"The MLflow experiment '{name}' is deleted. Restore it, or purge it with `mlflow gc`.")
        return found.experiment_id

    def make_default(self) -> None:
        """For the parts of MLflow that take no client. It would also export the choice to child processes."""
        given = {name: os.environ.get(name) for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI")}
        mlflow.set_tracking_uri(self.uri)
        mlflow.set_registry_uri(given["MLFLOW_REGISTRY_URI"] or self.uri)
        for name, value in given.items():
            if value is None:
                os.environ.pop(name, None)
