"""The folder that holds all embedded state."""

import errno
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


def flush_to_disk(folder: Path) -> None:
    """Before anything points at a folder: after a power cut, files that were only written may be empty."""
    for path in (*folder.rglob("*"), folder, folder.parent):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno != errno.EINVAL:  # network shares may have no way to flush a folder
                raise
        finally:
            os.close(descriptor)


def check_free_space() -> None:
    for folder, variable in ((home(), "PLANTCAST_HOME"), (tempfile.gettempdir(), "TMPDIR")):
        if (free := shutil.disk_usage(folder).free // 2**20) < _LEAST_FREE_MB:
            raise StoreError(
                f"The disk of {folder} is full: {free} MB are free. Free some space or move {variable}, "
                "then run the same command again."
            )
