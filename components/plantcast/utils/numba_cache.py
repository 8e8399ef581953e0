"""Numba functions whose machine code is kept on disk, safely among processes.

Numba's own cache numbers its files through an index that has no lock. Two first runs at once can leave the
index pointing at the code for another memory order, which then misreads arrays in every later run.
Here a file is named after all that its code depends on, so there is no index to go wrong.
"""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile


def compiled(**options: Any) -> Callable[[Callable], Callable]:
    """Compile at the first call, and run without the GIL. It may call Numba functions of its own folder only."""

    def decorate(function: Callable) -> Callable:
        dispatcher = numba.njit(nogil=True, **options)(function)
        with suppress(RuntimeError):  # no folder for the cache is writable
            dispatcher._cache = _Cache(function)
        return dispatcher

    return decorate


def read_only(values: np.ndarray) -> np.ndarray:
    """In C order. Numba would compile again for each other memory order, and for a writable array."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return view


class _Cache(FunctionCache):
    def __init__(self, function: Callable) -> None:
        super().__init__(function)
        # The module's name counts, since in a stored model's folder the package goes by another one.
        stamp = function.__module__, _sources(Path(function.__code__.co_filename).parent)
        self._cache_file = _Files(self.cache_path, self._impl.filename_base, stamp)


class _Files(IndexDataCacheFile):
    def save(self, key: tuple, data: Any) -> None:
        with suppress(OSError):  # on a full disk, the next run compiles again
            self._save_data(self._name(key), data)

    def load(self, key: tuple) -> Any:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            return self._load_data(self._name(key))

    def _name(self, key: tuple) -> str:
        """`key` holds the arguments' types and the processor."""
        digest = hashlib.sha256(repr((self._version, self._source_stamp, key)).encode())
        return self._data_name_pattern.replace("{number:d}", digest.hexdigest()[:24])


@cache
def _sources(folder: Path) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))).hexdigest()
