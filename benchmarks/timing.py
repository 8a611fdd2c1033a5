"""A timer for comparing calls within one run."""

import statistics
import time
from collections.abc import Callable

import torch


def milliseconds(call: Callable[[], object], seconds: float = 0.15, runs: int = 1) -> float:
    """The median time of a call, freeing its result included, over `seconds` and at least `runs`.

    The first run is a warm-up unless it is the only one, as it is for a slow peer.
    """
    times = [_once(call)]
    while sum(times) < seconds or len(times) < runs:
        times.append(_once(call))
    return 1000 * statistics.median(times[1:] or times)


def _once(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start
