"""Where Optuna keeps its studies: the team's database if `PLANTCAST_OPTUNA_URL` is set, or else SQLite."""

from contextlib import suppress
from functools import cache
from urllib.parse import quote

from filelock import FileLock
from optuna.storages import RDBStorage
from optuna.trial import TrialState

from ..errors import StoreError, cause_of, without_credentials
from ..utils.settings import Settings, home
from ..utils.timeouts import call_with_timeout


def study_storage() -> RDBStorage:
    # Two processes that create the tables at once would collide.
    with FileLock(home() / "optuna.lock"):
        if url := Settings().optuna_url:
            return _team_storage(url)
        return RDBStorage(f"sqlite:///{quote((home() / 'optuna.db').as_posix())}", {"connect_args": {"timeout": 60}})


@cache  # one pool of connections, however many areas there are
def _team_storage(url: str) -> RDBStorage:
    try:
        return call_with_timeout(lambda: RDBStorage(url, {"pool_pre_ping": True}))
    except Exception as error:
        fix = "Install Plantcast's `postgres` extra" if isinstance(error, ImportError) else "Check PLANTCAST_OPTUNA_URL"
        raise StoreError(
            f"Cannot use Optuna's database at {without_credentials(url)}: {cause_of(error)}. {fix}."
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
