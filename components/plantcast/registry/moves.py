"""The `champion` alias and its history, which is kept in tags of the registered model."""

import getpass
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Literal

from mlflow.exceptions import MlflowException
from pydantic import BaseModel

from ..errors import ModelError
from .catalogue import all_versions, model_tags
from .store import Store
from .versions import CHAMPION, aliases

Kind = Literal["promote", "force", "rollback", "by hand"]
_PREFIX = "champion_move_"
ABANDONED_SECONDS = 30


class Move(BaseModel):
    kind: Kind
    version: int | None
    before: int | None
    who: str
    when: str
    why: str


def recorded_moves(store: Store, name: str) -> list[Move]:
    """Oldest first."""
    tags = model_tags(store, name)
    return [Move.model_validate_json(tags[key]) for key in sorted(tags) if key.startswith(_PREFIX)]


def former_champions(moves: list[Move]) -> set[int]:
    return {move.version for move in moves if move.version}


class Ledger:
    """The alias and its moves, while nobody else may move it. Get one from `exclusively`."""

    def __init__(self, store: Store, name: str) -> None:
        self.store, self.name = store, name
        self.moves = recorded_moves(store, name)
        self.champion = self.moves[-1].version if self.moves else None
        if (actual := aliases(store, name).get(CHAMPION)) != self.champion:
            self._record("by hand", actual, "unknown", "moved outside Plantcast, and noticed at this time")

    def move(self, kind: Kind, version: int, why: str) -> Move:
        # The alias goes first: if the process dies between the two, the next ledger still notices the move.
        self.store.client.set_registered_model_alias(self.name, CHAMPION, str(version))
        return self._record(kind, version, _who(), why)

    def _record(self, kind: Kind, version: int | None, who: str, why: str) -> Move:
        when = datetime.now(UTC).isoformat(timespec="seconds")
        move = Move(kind=kind, version=version, before=self.champion, who=who, when=when, why=why)
        keys = [key for key in model_tags(self.store, self.name) if key.startswith(_PREFIX)]
        number = int(max(keys).removeprefix(_PREFIX)) + 1 if keys else 1
        self.store.client.set_registered_model_tag(self.name, f"{_PREFIX}{number:06}", move.model_dump_json())
        self.moves.append(move)
        self.champion = version
        return move


@contextmanager
def exclusively(store: Store, name: str) -> Iterator[Ledger]:
    """MLflow's aliases are last-writer-wins, but its model names are unique: creating one is a lock across machines."""
    if not all_versions(store, name):
        raise ModelError(f"{name} has no model yet. Run `plantcast train`.")
    lock, holder, since = f"{name}@lock", None, time.monotonic()
    while not _create(store, lock):
        with suppress(MlflowException):  # it was released meanwhile
            if (created := store.client.get_registered_model(lock).creation_timestamp) != holder:
                holder, since = created, time.monotonic()
            elif time.monotonic() - since > ABANDONED_SECONDS:
                store.client.delete_registered_model(lock)
                continue
        if time.monotonic() - since > 2 * ABANDONED_SECONDS:
            raise ModelError(f"A stopped process left {name} locked. Delete the registered model '{lock}' in MLflow.")
        time.sleep(0.1)
    try:
        yield Ledger(store, name)
    finally:
        with suppress(MlflowException):
            store.client.delete_registered_model(lock)


def _create(store: Store, lock: str) -> bool:
    try:
        store.client.create_registered_model(lock, description="Held for a moment while the champion moves.")
    except MlflowException as error:
        # MLflow looks the rival up to word its refusal, and the rival may be gone by then.
        if error.error_code not in ("RESOURCE_ALREADY_EXISTS", "RESOURCE_DOES_NOT_EXIST"):
            raise
        return False
    return True


def _who() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = f"uid {os.getuid()}"
    return f"{user}@{socket.gethostname()}"
