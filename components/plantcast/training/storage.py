"""Where Optuna keeps its studies: the team's database if `PLANTCAST_OPTUNA_URL` is set, or else SQLite."""

import os
from contextlib import suppress
from functools import cache
from urllib.parse import quote

from filelock import FileLock
from optuna.storages import RDBStorage
from optuna.trial import TrialState

from ..deadlines import promptly
from ..errors import StoreError, cause_of, without_credentials
from ..home import home


def study_storage() -> RDBStorage:
    # Two processes that create the tables at once would collide.
    with FileLock(home() / "optuna.lock"):
        if url := os.environ.get("PLANTCAST_OPTUNA_URL"):
            return _team_storage(url)
        return RDBStorage(f"sqlite:///{quote((home() / 'optuna.db').as_posix())}", {"connect_args": {"timeout": 60}})


@cache  # one pool of connections, however many areas there are
def _team_storage(url: str) -> RDBStorage:
    try:
        return promptly(lambda: RDBStorage(url, {"pool_pre_ping": True}))
    except Exception as error:
        cure = (
            "Install Plantcast's `postgres` extra" if isinstance(error, ImportError) else "Check PLANTCAST_OPTUNA_URL"
        )
        raise StoreError(
            f"Cannot use Optuna's database at {without_credentials(url)}: {cause_of(error)}. {cure}."
        ) from None


def discard_study(name: str) -> None:
    storage = study_storage()
    with suppress(KeyError):
        storage.delete_study(storage.get_study_id_from_name(name))


def fail_unfinished_trials(name: str) -> None:
    storage = study_storage()
    with suppress(KeyError):
        study = storage.get_study_id_from_name(name)
        for trial in storage.get_all_trials(study, states=(TrialState.RUNNING, TrialState.WAITING)):
            storage.set_trial_state_values(trial._trial_id, TrialState.FAIL)
