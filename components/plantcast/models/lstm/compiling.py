"""How the LSTM's Numba functions are compiled."""

from collections.abc import Callable
from typing import Any

from numba import extending, njit

from ...utils.numba_cache import compiled

# The kernels allocate nothing, so they can do without reference counts, which cost more than a vector's work.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

kernel = compiled(**OPTIONS)
helper = njit(**OPTIONS)
inlined = njit(forceinline=True, **OPTIONS)
# Numba's own annotation misreads the arguments of an intrinsic.
intrinsic: Callable[[Callable], Callable] = extending.intrinsic
