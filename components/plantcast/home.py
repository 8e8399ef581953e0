"""The folder that holds all embedded state."""

import os
import shutil
import tempfile
from pathlib import Path

from .errors import StoreError

_LEAST_FREE_MB = 16


def home() -> Path:
    folder = Path(os.environ.get("PLANTCAST_HOME") or ".plantcast").expanduser().absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(
            f"Cannot create {folder}: {error.strerror}. Set PLANTCAST_HOME to a writable folder."
        ) from None
    return folder


def check_free_space() -> None:
    for folder, variable in ((home(), "PLANTCAST_HOME"), (tempfile.gettempdir(), "TMPDIR")):
        if (free := shutil.disk_usage(folder).free // 2**20) < _LEAST_FREE_MB:
            raise StoreError(
                f"The disk of {folder} is full: {free} MB are free. Free some space or move {variable}, "
                "then run the same command again."
            )
