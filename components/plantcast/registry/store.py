"""The MLflow store: the team's server if `MLFLOW_TRACKING_URI` is set, or else SQLite in the home folder."""

import os
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import mlflow
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repo import ArtifactRepository
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.store.db.utils import _initialize_tables
from sqlalchemy import NullPool, create_engine

from ..errors import StoreError, cause_of, without_credentials
from ..utils.settings import Settings, home
from ..utils.timeouts import call_with_timeout

MISSING, EXISTS = "RESOURCE_DOES_NOT_EXIST", "RESOURCE_ALREADY_EXISTS"
_LOCAL_UI = "http://127.0.0.1:5000"  # where `plantcast ui` serves the embedded store
# Marks an experiment whose artifacts are in the home folder, and so move with it.
IN_HOME = "plantcast.artifacts_in_home"
_DATABASE = "mlflow.db"
_LOCATIONS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


class Store:
    def __init__(self) -> None:
        settings = Settings()
        given = settings.tracking_uri
        self.uri = given or embedded_uri(home())
        self.registry_uri = settings.registry_uri or self.uri
        self.ui = settings.mlflow_ui or (self.uri if self.uri.startswith("http") else _LOCAL_UI)
        self.embedded = self.uri.startswith("sqlite")
        self.in_home = not given
        try:
            self.client = self._open_file() if self.embedded else call_with_timeout(self._connect)
        except Exception as error:
            fix = "MLFLOW_TRACKING_URI, MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD"
            raise StoreError(
                f"Cannot use MLflow at {without_credentials(self.uri)}: {cause_of(error)}. "
                f"Check {fix if given else 'PLANTCAST_HOME'}."
            ) from None

    def _open_file(self) -> MlflowClient:
        # Two processes that create one SQLite store at once crash one of them.
        with FileLock(home() / "mlflow.lock"):
            if self.in_home:
                _prepare(home())
            return self._connect()

    def _connect(self) -> MlflowClient:
        client = MlflowClient(self.uri, self.registry_uri)
        client.search_experiments(max_results=1)
        client.search_registered_models(max_results=1)
        return client

    def artifacts(self, location: str) -> ArtifactRepository:
        return get_artifact_repository(location, self.uri)

    def check_artifacts(self, experiment_name: str) -> None:
        """A server answers even when its bucket is missing, so this writes a file."""
        location = self.client.get_experiment(self.experiment(experiment_name)).artifact_location
        with tempfile.TemporaryDirectory() as temporary:
            probe = Path(temporary, "write-check.txt")
            probe.write_text("Plantcast writes this file to see that it can.\n")
            try:
                call_with_timeout(lambda: self.artifacts(location).log_artifact(str(probe)))
            except Exception as error:
                raise StoreError(
                    f"MLflow cannot store files in {without_credentials(location)}: {cause_of(error)}. "
                    "Check that the server's bucket or folder exists, and that it may write there."
                ) from None

    def experiment(self, name: str) -> str:
        """The id of the experiment, which is created on first use."""
        if (found := self.client.get_experiment_by_name(name)) is None:
            # MLflow's own default would follow the working directory.
            location = artifact_root(home()) if self.embedded else None
            tags = {"mlflow.experimentKind": "custom_model_development"} | ({IN_HOME: "true"} if location else {})
            try:
                return self.client.create_experiment(name, location, tags)
            except MlflowException:
                if (found := self.client.get_experiment_by_name(name)) is None:  # unless another run just made it
                    raise
        if found.lifecycle_stage == "deleted":
            # `mlflow gc` would destroy its runs, and still keep an experiment whose models are registered.
            restore = f"mlflow experiments restore --experiment-id {found.experiment_id}"
            where = f"MLFLOW_TRACKING_URI={without_credentials(self.uri)}"
            raise StoreError(f"The MLflow experiment '{name}' is deleted. Restore it with `{where} {restore}`.")
        return found.experiment_id

    def make_default(self) -> None:
        """For the parts of MLflow that take no client. MLflow also exports these addresses, which is undone."""
        unset = {"MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"} - os.environ.keys()
        mlflow.set_tracking_uri(self.uri)
        mlflow.set_registry_uri(self.registry_uri)
        for name in unset:
            os.environ.pop(name, None)


def every_page(search: Callable[..., Any], *arguments: object) -> Iterator[Any]:
    token = None
    while True:
        yield from (page := search(*arguments, page_token=token))
        if not (token := page.token):
            return


@contextmanager
def ignoring(*error_codes: str) -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code not in error_codes:
            raise


def embedded_uri(folder: Path, name: str = _DATABASE) -> str:
    return f"sqlite:///{quote((folder / name).as_posix(), safe='/: ')}"


def artifact_root(folder: Path) -> str:
    return (folder / "artifacts").as_uri()


def _prepare(folder: Path) -> None:
    if (folder / _DATABASE).exists():
        _follow_move(folder)
    else:
        _create(folder)


def _create(folder: Path) -> None:
    """Under another name first, as MLflow cannot open a database whose creation was cut short."""
    unfinished = folder / f"{_DATABASE}.new"
    for leftover in folder.glob(f"{unfinished.name}*"):
        leftover.unlink()
    _initialize_tables(create_engine(embedded_uri(folder, unfinished.name), poolclass=NullPool))
    unfinished.rename(folder / _DATABASE)


def _follow_move(folder: Path) -> None:
    """MLflow stores absolute paths. They are all rewritten in one transaction."""
    root = artifact_root(folder)
    with closing(sqlite3.connect(folder / _DATABASE, timeout=60)) as database, database:
        former_roots = database.execute(
            "SELECT DISTINCT artifact_location FROM experiments JOIN experiment_tags USING (experiment_id) "
            "WHERE key = ? AND artifact_location != ?",
            (IN_HOME, root),
        ).fetchall()
        for (former,) in former_roots:
            for table, column in _LOCATIONS.items():
                database.execute(
                    f"UPDATE {table} SET {column} = :root || substr({column}, length(:former) + 1) "
                    f"WHERE instr({column} || '/', :former || '/') = 1",
                    {"root": root, "former": former},
                )
