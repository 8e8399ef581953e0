"""Settings that the libraries read from the environment."""

import logging
import os
import re
import warnings
from urllib.parse import unquote

_PRIVATE = {
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}
_QUIET = {
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
}
_NOISY_LOGGERS = "alembic distributed great_expectations lightning_fabric matplotlib optuna pytorch_lightning"


def keep_private() -> None:
    """Turns telemetry off, and takes passwords out of addresses."""
    _set_defaults(_PRIVATE)
    for variable in ("MLFLOW_REGISTRY_URI", "MLFLOW_TRACKING_URI"):
        if login := _take_login(variable):
            os.environ["MLFLOW_TRACKING_USERNAME"], _, os.environ["MLFLOW_TRACKING_PASSWORD"] = login.partition(":")
    if login := _take_login("PREFECT_API_URL"):
        os.environ["PREFECT_API_AUTH_STRING"] = login


def silence_libraries() -> None:
    """Call it before and after importing them: some read the environment, and others set their own log levels."""
    from plantcast.utils.settings import Settings  # pydantic would slow down `--help`

    if not Settings().debug:
        _set_defaults(_QUIET)
        warnings.simplefilter("ignore")
        warnings.showwarning = lambda *_, **__: None  # some libraries put their own filters first
        logging.lastResort = logging.NullHandler()
        for name in _NOISY_LOGGERS.split():
            logging.getLogger(name).setLevel(logging.CRITICAL)


def _take_login(variable: str) -> str:
    """Takes `user:password` out of a server's address, which the libraries print in logs and links."""
    if not (match := re.fullmatch(r"(https?://)(.*)@([^@]*)", os.environ.get(variable, ""))):
        return ""
    os.environ[variable] = match[1] + match[3]
    return unquote(match[2])


def _set_defaults(settings: dict[str, str]) -> None:
    for name, value in settings.items():
        os.environ.setdefault(name, value)
