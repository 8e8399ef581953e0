"""The folder that holds all embedded state."""

import shutil
import tempfile
from pathlib import Path

from ..errors import StoreError
from .settings import Settings

_MIN_FREE_MB = 16


def home() -> Path:
    folder = Settings().home.expanduser().absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(
            f"Cannot create {folder}: {error.strerror}. Set PLANTCAST_HOME to a writable folder."
        ) from None
    return folder


def check_free_space() -> None:
    for folder, variable in ((home(), "PLANTCAST_HOME"), (tempfile.gettempdir(), "TMPDIR")):
        if (free := shutil.disk_usage(folder).free // 2**20) < _MIN_FREE_MB:
            raise StoreError(
                f"The disk of {folder} is full: {free} MB are free. Free some space or move {variable}, "
                "then run the same command again."
            )
