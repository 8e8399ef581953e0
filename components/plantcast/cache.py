"""Results of slow stages, reused while content, config and code are unchanged."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from filelock import FileLock

from .home import flush_to_disk
from .provenance import source_digest


class Entry(NamedTuple):
    folder: Path
    reused: bool


@contextmanager
def cached(slot: Path, depends_on: list[str], fill: Callable[[Path], object]) -> Iterator[Entry]:
    """The folder that `fill` writes, to be read inside the block. A slot keeps only its latest entry."""
    key = hashlib.sha256(repr([source_digest(), *depends_on]).encode()).hexdigest()[:24]
    slot.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{slot}.lock"):
        reused = (slot / key).is_dir()
        if not reused:
            # Only a whole folder has a key's name, so a killed run leaves nothing to trust.
            slot.mkdir(exist_ok=True)
            for old in list(slot.iterdir()):
                shutil.rmtree(old.rename(slot / f"old-{uuid4().hex}"), ignore_errors=True)
            unfinished = Path(tempfile.mkdtemp(dir=slot))
            fill(unfinished)
            flush_to_disk(unfinished)
            unfinished.rename(slot / key)
        yield Entry(slot / key, reused)
