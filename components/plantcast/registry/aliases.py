"""The `champion` alias and its history, which is kept in tags of the registered model."""

import getpass
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Literal
from uuid import uuid4

from mlflow.exceptions import MlflowException
from pydantic import BaseModel

from ..errors import ModelError
from .store import EXISTS, MISSING, ignoring
from .versions import CHAMPION, RegisteredModel

Kind = Literal["promote", "force", "rollback", "by hand"]
_PREFIX = "champion_move_"
ABANDONED_SECONDS = 30


class AliasChange(BaseModel):
    kind: Kind
    version: int | None
    before: int | None
    who: str
    when: str
    why: str


class AliasHistory:
    """The alias and its changes, oldest first. Get one from `alias_lock`."""

    def __init__(self, model: RegisteredModel, lock: "_Lock") -> None:
        self._model, self._lock, tags = model, lock, model.tags()
        self.changes = [AliasChange.model_validate_json(tags[key]) for key in sorted(tags) if key.startswith(_PREFIX)]
        self.champion = self.changes[-1].version if self.changes else None
        if (actual := model.aliases().get(CHAMPION)) != self.champion:
            self._record("by hand", actual, "unknown", "moved outside Plantcast, and noticed at this time")

    @property
    def champions(self) -> set[int]:
        """Every version that is or was the champion."""
        return {change.version for change in self.changes if change.version}

    def move(self, kind: Kind, version: int, why: str) -> AliasChange:
        if not self._lock.is_held():
            raise ModelError(
                f"Another process took over the lock on {self._model.name}, so nothing was moved. Try again."
            )
        # The alias goes first: if the process dies between the two, the next holder still notices the change.
        self._model.client.set_registered_model_alias(self._model.name, CHAMPION, str(version))
        return self._record(kind, version, _who(), why)

    def _record(self, kind: Kind, version: int | None, who: str, why: str) -> AliasChange:
        when = datetime.now(UTC).isoformat(timespec="seconds")
        change = AliasChange(kind=kind, version=version, before=self.champion, who=who, when=when, why=why)
        numbers = [int(key.removeprefix(_PREFIX)) for key in self._model.tags() if key.startswith(_PREFIX)]
        self._model.set_tag(f"{_PREFIX}{max(numbers, default=0) + 1:06}", change.model_dump_json())
        self.changes.append(change)
        self.champion = version
        return change


@contextmanager
def alias_lock(model: RegisteredModel) -> Iterator[AliasHistory]:
    if not model.versions():
        raise ModelError(f"{model.name} has no model yet. Run `plantcast train`.")
    (lock := _Lock(model)).acquire()
    try:
        yield AliasHistory(model, lock)
    finally:
        with suppress(MlflowException):
            if lock.is_held():
                model.client.delete_registered_model(lock.name)


class _Lock:
    """MLflow's aliases are last-writer-wins, but its model names are unique: creating one is a lock across machines."""

    def __init__(self, model: RegisteredModel) -> None:
        self._model, self.name, self._owner = model, f"{model.name}@lock", {"owner": uuid4().hex}

    def acquire(self) -> None:
        client, holder, since = self._model.client, None, time.monotonic()
        while True:
            with ignoring(EXISTS, MISSING):  # MLflow looks the holder up for its message, and it may be gone by then
                client.create_registered_model(self.name, self._owner, "Held for a moment while the champion moves.")
                return
            with suppress(MlflowException):  # it was released meanwhile
                if (created := client.get_registered_model(self.name).creation_timestamp) != holder:
                    holder, since = created, time.monotonic()
                elif time.monotonic() - since > ABANDONED_SECONDS:
                    client.delete_registered_model(self.name)
                    continue
            if time.monotonic() - since > 2 * ABANDONED_SECONDS:
                raise ModelError(f"A stopped process left a lock. Delete the registered model '{self.name}' in MLflow.")
            time.sleep(0.1)

    def is_held(self) -> bool:
        """A waiter takes over the lock of a holder that is too slow."""
        return RegisteredModel(self._model.store, self.name).tags().get("owner") == self._owner["owner"]


def _who() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = f"uid {os.getuid()}"
    return f"{user}@{socket.gethostname()}"
