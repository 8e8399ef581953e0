"""Keeps freed memory in the process between training steps."""

import ctypes
import platform
from functools import cache

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # the options of glibc's mallopt
_MEGABYTE = 2**20


@cache
def keep_freed_memory() -> None:
    """glibc hands each step's buffers back to the system, and faulting them in again takes a tenth of a step."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 32 * _MEGABYTE)
        mallopt(_TRIM_THRESHOLD, 128 * _MEGABYTE)
        mallopt(_TOP_PAD, 64 * _MEGABYTE)
