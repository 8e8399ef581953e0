"""Keeps freed memory in the process between batches, and returns it between the pipeline's steps."""

import ctypes
import gc
import platform
from functools import cache

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # the options of glibc's mallopt
_MEGABYTE = 2**20
_LARGE_TABLE = 5_000_000  # cells; below it, looking for garbage takes longer than it is worth


@cache
def keep_freed_memory() -> None:
    """glibc hands each batch's buffers back to the system, and faulting them in again takes a tenth of its time.

    It changes the whole process, so only the flows call it.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 32 * _MEGABYTE)
        mallopt(_TRIM_THRESHOLD, 128 * _MEGABYTE)
        mallopt(_TOP_PAD, 64 * _MEGABYTE)


def return_freed_memory(cells: int) -> None:
    """Lightning's trainers are cyclic garbage that holds copies of the table, and each thread keeps its own heap."""
    if cells > _LARGE_TABLE:
        gc.collect()
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)
