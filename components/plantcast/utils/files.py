"""Writing files so that a crash leaves none half written."""

import errno
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path, which replaces `path` if the block succeeds."""
    if path.exists() and not path.is_file():  # a pipe or a terminal
        yield path
        return
    path = path.resolve()
    unfinished = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield unfinished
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
