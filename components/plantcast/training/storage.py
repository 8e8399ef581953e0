"""Where Optuna keeps its studies."""

from urllib.parse import quote

from filelock import FileLock
from optuna.storages import RDBStorage

from ..home import home


def study_storage() -> RDBStorage:
    # Two processes that create the tables at once would collide.
    with FileLock(home() / "optuna.lock"):
        return RDBStorage(f"sqlite:///{quote((home() / 'optuna.db').as_posix())}", {"connect_args": {"timeout": 60}})
