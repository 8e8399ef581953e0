"""Writing files so that a crash leaves none half written, and caching results in them."""

import errno
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from filelock import FileLock

from ..provenance import source_digest


def user_path(path: str | Path) -> Path:
    """With `~` expanded. `Path.expanduser` would fail on a name such as `~export.csv`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path, which replaces `path` if the block succeeds."""
    if path.exists() and not path.is_file():  # a pipe or a terminal
        yield path
        return
    path = path.resolve()
    unfinished = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        if path.exists():  # it is no more open to others than the file that it replaces
            unfinished.touch(0o600)
        yield unfinished
        if path.exists():
            shutil.copymode(path, unfinished)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """None replaces an earlier file until all have been written."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as written:
        for name, content in files.items():
            written.enter_context(replacing(folder / name)).write_bytes(content)


def flush_to_disk(folder: Path) -> None:
    """Call it before anything refers to `folder`: after a power cut, unflushed files may be empty."""
    for path in (*folder.rglob("*"), folder, folder.parent):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno != errno.EINVAL:  # network shares may have no way to flush a folder
                raise
        finally:
            os.close(descriptor)


class Entry(NamedTuple):
    content: bytes
    folder: Path | None  # valid only inside the block
    reused: bool


@contextmanager
def cached(
    cache: Path | None, step: str, file: str, depends_on: object, compute: Callable[[Path | None], bytes]
) -> Iterator[Entry]:
    """The last result of a slow step, reused while `depends_on` and the code are unchanged.

    `compute` returns the content of `file`, and may write more files beside it.
    """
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
