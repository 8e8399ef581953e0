"""Finding and opening the versions of a registered model."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from filelock import FileLock
from mlflow.artifacts import download_artifacts
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from ..errors import ConfigError, ModelError, without_credentials
from ..home import home
from .store import Store

if TYPE_CHECKING:
    from ..forecaster.model import Forecaster

CHAMPION, CHALLENGER = "champion", "challenger"
FORECASTER_FOLDER, TEST_FORECASTS = "forecaster", "test_forecasts.parquet"


def aliases(store: Store, name: str) -> dict[str, int]:
    """Empty for a model that is not registered yet."""
    try:
        return {alias: int(number) for alias, number in store.client.get_registered_model(name).aliases.items()}
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return {}


def find_version(store: Store, name: str, which: str | int) -> ModelVersion:
    """`which` is `champion`, `challenger` or a version number."""
    which, known = str(which).strip().lower(), aliases(store, name)
    if which in (CHAMPION, CHALLENGER):
        if which not in known:
            promote = "Run `plantcast promote`, or pass --model challenger."
            raise ModelError(
                f"{name} has no {which} yet. {promote if CHALLENGER in known else 'Run `plantcast train`.'}"
            )
        which = str(known[which])
    if not (which.isdecimal() and len(which) < 10):
        raise ConfigError(f"--model takes champion, challenger or a version number, not '{which}'.")
    try:
        return store.client.get_model_version(name, str(int(which)))
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        raise ModelError(f"{name} has no version {which}. `plantcast status` shows the present ones.") from None


def version_of_run(store: Store, run_id: str) -> ModelVersion | None:
    return next(iter(store.client.search_model_versions(f"run_id = '{run_id}'")), None)


def finish_registration(store: Store, version: ModelVersion) -> None:
    """Make a new version the challenger, unless a later one is. It can be repeated after a crash."""
    with FileLock(home() / "challenger.lock"):
        if aliases(store, version.name).get(CHALLENGER, 0) < int(version.version):
            store.client.set_registered_model_alias(version.name, CHALLENGER, version.version)
    store.client.set_tag(str(version.run_id), "model_version", version.version)


def open_forecaster(store: Store, version: ModelVersion) -> "Forecaster":
    from ..forecaster.storage import load_forecaster  # torch is slow to import, and `status` has no use for it

    with _downloaded(store, version) as folder:
        return load_forecaster(folder)


def stored_test_forecasts(store: Store, version: ModelVersion) -> pd.DataFrame:
    """The judged forecasts of the evaluated model, which stopped before the test period."""
    with _downloaded(store, version) as folder:
        return pd.read_parquet(folder / TEST_FORECASTS)


@contextmanager
def _downloaded(store: Store, version: ModelVersion) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as temporary:
        try:
            location = store.client.get_model_version_download_uri(version.name, version.version)
            folder = download_artifacts(
                f"{location}/artifacts/{FORECASTER_FOLDER}", dst_path=temporary, tracking_uri=store.uri
            )
        except (MlflowException, OSError) as error:
            cause = without_credentials(str(error))
            raise ModelError(f"Cannot fetch the files of {version.name} version {version.version}: {cause}") from None
        yield Path(folder)
