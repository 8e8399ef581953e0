"""Turning an exception into one message."""

import os
import tempfile
import traceback

from ..errors import PlantcastError, StoreError, without_credentials
from .settings import check_free_space, home


def explain(error: Exception) -> str:
    """A user's error is its own message. Anything else also leaves its traceback in a file."""
    if isinstance(error, StoreError) or not isinstance(error, PlantcastError):
        try:
            check_free_space()  # each library has its own words for a full disk
        except (StoreError, OSError) as full:
            error = full
    if isinstance(error, PlantcastError):
        return str(error)
    if getattr(error, "error_code", None) == "PERMISSION_DENIED":
        return "MLflow denied this. MLFLOW_TRACKING_USERNAME needs to manage the plant's experiments and models."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    summary = without_credentials(f"{type(error).__name__}: {error}")
    try:
        descriptor, path = tempfile.mkstemp(".log", "error-", home())
        with os.fdopen(descriptor, "w", encoding="utf-8") as log:
            log.write(without_credentials("".join(traceback.format_exception(error))))
    except (OSError, PlantcastError):
        return summary
    return f"{summary}\nThis was unexpected. The details are in {path}."
