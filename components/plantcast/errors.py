"""Errors that a user can cause. Each message gives the cause and the cure."""

import re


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


class StoreError(PlantcastError):
    """MLflow, Prefect or the home folder cannot be reached."""


def without_credentials(text: str) -> str:
    """`text` with the user and password taken out of any URL in it."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)
