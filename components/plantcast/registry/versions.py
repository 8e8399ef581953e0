"""A registered model and its versions."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import pandas as pd
from filelock import FileLock
from mlflow.artifacts import download_artifacts
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from ..errors import ConfigError, ModelError, without_credentials
from ..utils.settings import home
from .store import EXISTS, MISSING, Store, every_page, ignoring

CHAMPION, CHALLENGER = "champion", "challenger"
FORECASTER_FOLDER = "forecaster"


class Version(NamedTuple):
    name: str
    number: int
    run_id: str
    source: str
    tags: dict[str, str]

    @classmethod
    def of(cls, version: ModelVersion) -> "Version":
        return cls(version.name, int(version.version), version.run_id or "", version.source or "", version.tags)

    def __str__(self) -> str:
        return f"{self.name} version {self.number}"

    @property
    def fitted_until(self) -> pd.Timestamp | None:
        """In UTC, or as if it were, so that any two can be compared. None for a version that is not Plantcast's."""
        return pd.to_datetime(self.tags.get("fitted_until") or None, utc=True)

    @property
    def scores(self) -> dict[str, float]:
        scores = {}
        for key, text in self.tags.items():
            if key.startswith(("test_", "val_")):
                with suppress(ValueError):  # a user's own tag, such as `test_owner`
                    scores[key] = float(text)
        return scores


class RegisteredModel:
    """It need not exist yet. Names hold no quotes, by the plant file's rules, so they are safe in queries."""

    def __init__(self, store: Store, name: str) -> None:
        self.store, self.client, self.name = store, store.client, name

    def aliases(self) -> dict[str, int]:
        with ignoring(MISSING):
            return {alias: int(number) for alias, number in self.client.get_registered_model(self.name).aliases.items()}
        return {}

    def tags(self) -> dict[str, str]:
        with ignoring(MISSING):
            return self.client.get_registered_model(self.name).tags
        return {}

    def set_tag(self, key: str, text: str, version: int | None = None) -> None:
        if version is None:
            self.client.set_registered_model_tag(self.name, key, text)
        else:
            self.client.set_model_version_tag(self.name, str(version), key, text)

    def versions(self) -> dict[int, Version]:
        """Newest first."""
        found = map(Version.of, every_page(self.client.search_model_versions, f"name = '{self.name}'"))
        return {each.number: each for each in sorted(found, key=lambda each: -each.number)}

    def find(self, which: str | int) -> Version:
        """`which` is `champion`, `challenger` or a version number."""
        if (which := str(which).strip().lower()) in (CHAMPION, CHALLENGER):
            if which not in (known := self.aliases()):
                fix = 'Promote one, or pass `model="challenger"`.' if CHALLENGER in known else "Run `plantcast train`."
                raise ModelError(f"{self.name} has no {which} yet. {fix}")
            which = str(known[which])
        if not (which.isdecimal() and len(which) < 10):
            raise ConfigError(f"`model=` takes champion, challenger or a version number, not '{which}'.")
        with ignoring(MISSING):
            return Version.of(self.client.get_model_version(self.name, str(int(which))))
        raise ModelError(f"{self.name} has no version {which}. `plantcast status` shows the present ones.")

    def add_version(self, run_id: str, model_id: str, tags: dict[str, str]) -> Version:
        """It becomes the challenger."""
        with ignoring(EXISTS):
            self.client.create_registered_model(self.name)
        created = self.client.create_model_version(self.name, f"models:/{model_id}", run_id, tags, model_id=model_id)
        finish_registration(self.store, version := Version.of(created))
        return version

    def delete(self, version: Version) -> None:
        self.client.delete_model_version(self.name, str(version.number))
        if version.source.startswith("models:/m-"):
            with suppress(MlflowException):  # someone may have deleted it first
                self.client.delete_logged_model(version.source.removeprefix("models:/"))

    def page(self, number: int) -> str:
        """The address of a version in the MLflow UI."""
        return (
            f"{without_credentials(self.store.ui).rstrip('/')}/#/models/{quote(self.name, safe='')}/versions/{number}"
        )

    @contextmanager
    def download(self, version: Version) -> Iterator[Path]:
        """The folder of the version's forecaster."""
        with tempfile.TemporaryDirectory() as temporary:
            try:
                location = self.client.get_model_version_download_uri(self.name, str(version.number))
                uri = f"{location}/artifacts/{FORECASTER_FOLDER}"
                folder = download_artifacts(uri, dst_path=temporary, tracking_uri=self.store.uri)
            except (MlflowException, OSError) as error:
                raise ModelError(f"Cannot fetch the files of {version}: {without_credentials(str(error))}") from None
            yield Path(folder)


def version_of_run(store: Store, run_id: str) -> Version | None:
    return next(map(Version.of, store.client.search_model_versions(f"run_id = '{run_id}'")), None)


def finish_registration(store: Store, version: Version) -> None:
    """Make a new version the challenger, unless a later one is. It can be repeated after a crash."""
    with FileLock(home() / "challenger.lock"):
        if RegisteredModel(store, version.name).aliases().get(CHALLENGER, 0) < version.number:
            store.client.set_registered_model_alias(version.name, CHALLENGER, str(version.number))
    store.client.set_tag(version.run_id, "model_version", version.number)
