"""When glibc keeps freed memory, and when it gives it back. This holds for the whole process."""

import ctypes
import platform
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_KEPT_BYTES = 512 * 2**20
_KEPT_SECONDS = 5  # long enough that taking the pages again costs little
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_freed_memory() -> None:
    """Have a layer's buffers reused for the next layer.

    By default large blocks go back to the system, and the page faults of taking them again can
    double a network's time.
    """
    if _GLIBC:
        for option in _M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD:
            _GLIBC.mallopt(option, _KEPT_BYTES)


def releasing(items: Iterable[Item]) -> Iterator[Item]:
    """The same items, with freed memory given back now and then.

    In a long loop small results come to lie between the kept buffers, and the gaps add up.
    """
    due = time.monotonic() + _KEPT_SECONDS
    for item in items:
        yield item
        if _GLIBC and time.monotonic() > due:
            _GLIBC.malloc_trim(0)
            due = time.monotonic() + _KEPT_SECONDS
