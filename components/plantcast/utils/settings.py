"""The environment variables that Plantcast reads, and the home folder that holds all embedded state."""

import os
import shutil
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from ..errors import StoreError

_MIN_FREE_MB = 16


class Settings(BaseSettings):
    """A field is the variable `PLANTCAST_FIELD`, unless it names another. An empty variable counts as unset."""

    model_config = SettingsConfigDict(env_prefix="PLANTCAST_", env_ignore_empty=True)

    home: Path = Path(".plantcast")
    debug: str = ""
    token: str = ""
    optuna_url: str = ""
    dask_address: str = ""
    mlflow_ui: str = ""
    embedded_api: bool = False  # set by Plantcast while it runs its own Prefect server
    tracking_uri: str = Field(default="", validation_alias="MLFLOW_TRACKING_URI")
    registry_uri: str = Field(default="", validation_alias="MLFLOW_REGISTRY_URI")
    prefect_api_url: str = Field(default="", validation_alias="PREFECT_API_URL")


def home() -> Path:
    folder = Settings().home.expanduser().absolute()
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        _close_to_others(folder)
    except OSError as error:
        raise StoreError(
            f"Cannot create {folder}: {error.strerror}. Set PLANTCAST_HOME to a writable folder."
        ) from None
    return folder


def _close_to_others(folder: Path) -> None:
    """It holds plant data. Its group keeps what it was given, and a folder that has other uses is left alone."""
    status = folder.stat()
    if status.st_mode & 0o007 and status.st_uid == os.getuid() and not status.st_mode & stat.S_ISVTX:
        is_ours = (folder / "mlflow.db").exists() or not any(folder.iterdir())
        with suppress(OSError):  # some shares have no modes
            folder.chmod(stat.S_IMODE(status.st_mode) & ~(0o007 * is_ours))


def check_free_space() -> None:
    for folder, variable in ((home(), "PLANTCAST_HOME"), (tempfile.gettempdir(), "TMPDIR")):
        if (free := shutil.disk_usage(folder).free // 2**20) < _MIN_FREE_MB:
            raise StoreError(
                f"The disk of {folder} is full: {free} MB are free. Free some space or move {variable}, "
                "then run the same command again."
            )
