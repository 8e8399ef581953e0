"""Trying every store before any work is done."""

import os

from plantcast.home import check_free_space
from plantcast.registry.store import Store
from plantcast.training.storage import study_storage


def check_stores(experiment_name: str) -> None:
    check_free_space()
    Store().check_artifacts(experiment_name)
    if os.environ.get("PLANTCAST_OPTUNA_URL"):
        study_storage()
