"""Errors that a user can cause. Each message gives the cause and the fix.

A message names an option as Python does, in backticks: `area=`. The command line rewrites that as --area.
"""

import os
import re

_SECRET_VARIABLE = re.compile(r"(PASSWORD|SECRET|TOKEN|AUTH_STRING|(API|ACCESS|SECRET)_KEY)$")
_SHORTEST_SECRET = 8  # a shorter value would blank out ordinary words


class PlantcastError(Exception):
    """The root: the command line prints these without a traceback."""


class ConfigError(PlantcastError):
    """The plant file, an expectation suite or an option is wrong."""


class DataError(PlantcastError):
    """Records, a plan or a list of origins cannot be used."""


class TrainingError(PlantcastError):
    """No usable model came out of training."""


class ModelError(PlantcastError):
    """A model is missing or cannot be opened."""


class ForeignModelError(ModelError):
    """The registered model of that name belongs to another plant file."""


class StoreError(PlantcastError):
    """MLflow, Prefect or the home folder cannot be reached."""


def without_credentials(text: str) -> str:
    """`text` without the user and password of any URL in it, and without the environment's secrets."""
    text = re.sub(r"(?<=://)(?:[^/\s]*|[^/\s:]+:(?!\d+/)\S*)@", "", text)
    text = re.sub(r"(?i)([?&;](?:password|pwd|token|secret)=)[^&;\s]+", r"\1***", text)
    for name, value in os.environ.items():
        if _SECRET_VARIABLE.search(name) and len(value) >= _SHORTEST_SECRET:
            text = text.replace(value, "***")
    return text


def cause_of(error: BaseException) -> str:
    """A library's error in one short line. Clients wrap a refused connection in several layers."""
    root: BaseException | None = error
    while root is not None:
        if isinstance(root, OSError) and root.strerror:
            return root.strerror
        root = root.__cause__ or root.__context__
    return without_credentials(str(error)).strip().partition("\n")[0][:300].rstrip(". ") or type(error).__name__
