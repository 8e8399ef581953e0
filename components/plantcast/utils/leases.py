"""Leases on file locks, which tell running jobs from killed ones: the system frees a killed process's locks."""

import fcntl
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock

from .settings import home


@contextmanager
def lease(kind: str) -> Iterator[str]:
    """A new name, held during the block. If the block does not finish, `abandoned` will list it."""
    folder, name = home() / "leases" / kind, uuid.uuid4().hex
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / name).open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        path = (folder / name).rename(folder / f"{name}.held")  # never seen unlocked under this name
        yield name
        path.unlink(missing_ok=True)


def abandoned(kind: str) -> Iterator[str]:
    """The names whose holders are gone. Each is forgotten once the caller's loop has dealt with it."""
    folder = home() / "leases" / kind
    # A second caller waits, as it may build on what the first one is clearing.
    with FileLock(f"{folder}.lock"):
        for path in folder.glob("*.held"):
            with suppress(BlockingIOError, FileNotFoundError), path.open("r+") as held:  # alive, or just finished
                fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
                yield path.stem
                path.unlink()
