"""The folder that holds all embedded state."""

import os
from pathlib import Path

from .errors import StoreError


def home() -> Path:
    folder = Path(os.environ.get("PLANTCAST_HOME") or ".plantcast").expanduser().absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(
            f"Cannot create {folder}: {error.strerror}. Set PLANTCAST_HOME to a writable folder."
        ) from None
    return folder
