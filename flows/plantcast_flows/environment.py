"""Settings that the libraries read from the environment. Call `configure` before importing them."""

import logging
import os
import warnings

_PRIVATE = {
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}
_QUIET = {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL", "MLFLOW_LOGGING_LEVEL": "ERROR"}
_NOISY_LOGGERS = (
    "alembic",
    "great_expectations",
    "lightning_fabric",
    "matplotlib",
    "optuna",
    "pytorch_lightning",
)


def keep_private() -> None:
    _set_defaults(_PRIVATE)


def configure() -> None:
    """For the command line: no library noise."""
    if not os.environ.get("PLANTCAST_DEBUG"):
        _set_defaults(_QUIET)
        warnings.simplefilter("ignore")
        warnings.showwarning = lambda *_, **__: None  # some libraries put their own filters first
        logging.lastResort = logging.NullHandler()


def silence_libraries() -> None:
    """These set their own levels as they are imported, so this comes after."""
    if not os.environ.get("PLANTCAST_DEBUG"):
        for name in _NOISY_LOGGERS:
            logging.getLogger(name).setLevel(logging.CRITICAL)


def _set_defaults(settings: dict[str, str]) -> None:
    for name, value in settings.items():
        os.environ.setdefault(name, value)
