"""Results of slow steps, reused while the data, the settings and the code are unchanged."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from filelock import FileLock

from ..provenance import source_digest
from .files import flush_to_disk


class Entry(NamedTuple):
    content: bytes
    folder: Path | None  # valid only inside the block
    reused: bool


@contextmanager
def cached(
    cache: Path | None, step: str, file: str, depends_on: object, compute: Callable[[Path | None], bytes]
) -> Iterator[Entry]:
    """`compute` returns the content of `file`, and may write more files beside it. A step keeps only its last entry."""
    if cache is None:
        yield Entry(compute(None), None, False)
        return
    key, slot = hashlib.sha256(repr([source_digest(), depends_on]).encode()).hexdigest()[:24], cache / step
    slot.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{slot}.lock"):
        if not (reused := (slot / key).is_dir()):
            # Only a whole folder gets a key as its name, so a killed run leaves nothing that is reused.
            for old in list(slot.iterdir()):
                shutil.rmtree(old.rename(slot / f"old-{uuid4().hex}"), ignore_errors=True)
            unfinished = Path(tempfile.mkdtemp(dir=slot))
            (unfinished / file).write_bytes(compute(unfinished))
            flush_to_disk(unfinished)
            unfinished.rename(slot / key)
        yield Entry((slot / key / file).read_bytes(), slot / key, reused)
