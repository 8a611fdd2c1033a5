"""Running kernels side by side. Numba's own thread pools abort after a fork or between threads."""

import os
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba


def thread_count() -> int:
    """What OMP_NUM_THREADS says, or else the processors that this process may use."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return (asked.isdecimal() and int(asked)) or numba.config.NUMBA_NUM_THREADS  # type: ignore


def in_threads(
    function: Callable[[Any], Any], items: Sequence[Any], threads: int
) -> Generator[Any, None, None]:
    """`map`, in order. Closing the result cancels the items that have not started."""
    if min(threads, len(items)) <= 1:
        yield from map(function, items)
    else:
        with ThreadPoolExecutor(threads) as pool:  # a lasting pool would hang a forked child
            yield from pool.map(function, items)
