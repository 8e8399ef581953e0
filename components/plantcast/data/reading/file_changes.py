"""Files that another program is still writing. One cut at any line, or inside a number, reads without an error."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from ...errors import DataError

Result = TypeVar("Result")

_QUIET_SECONDS = 2
_LONGEST_WAIT_SECONDS = 15  # a logger that appends all day is never quiet


def wait_for_writers(files: Sequence[Path]) -> None:
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    while time.monotonic() < deadline and any(abs(time.time() - _state(file)[0]) < _QUIET_SECONDS for file in files):
        time.sleep(0.1)


def read_whole(file: Path, read: Callable[[], Result]) -> Result:
    """If the file changes meanwhile, it is read again once its writer has finished."""
    before = _state(file)
    try:
        result = read()
        if _state(file) == before:
            return result
        del result  # or it would double the peak of memory
    except DataError:
        if _state(file) == before:
            raise
    wait_for_writers([file])
    return read()


def _state(file: Path) -> tuple[float, int]:
    """When it last changed, and its size."""
    with suppress(OSError):  # reading it will name the cause
        status = file.stat()
        return status.st_mtime, status.st_size
    return 0, 0
