"""How the Numba functions are compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import extending, njit

# The kernels allocate nothing, so they can do without reference counts, which cost more than a vector's work.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

helper = njit(**OPTIONS)
inlined = njit(forceinline=True, **OPTIONS)
# Numba's own annotation misreads the arguments of an intrinsic.
intrinsic: Callable[[Callable], Callable] = extending.intrinsic


def kernel(function: Callable) -> Callable:
    """Compile at the first call, keep the result on disk, and run without the GIL."""
    # Numba's cache is named after the function, and notices neither edits to the modules that it calls nor
    # that the package now goes by another name, as it does in a stored model's folder.
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    function.__qualname__ += f"_{zlib.crc32(b''.join([__name__.encode(), *sources])):08x}"
    try:
        return njit(nogil=True, cache=True, **OPTIONS)(function)
    except RuntimeError:  # No folder for the cache is writable.
        return njit(nogil=True, **OPTIONS)(function)
