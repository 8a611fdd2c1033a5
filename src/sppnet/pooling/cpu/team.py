"""Running shares of a kernel on torch's own OpenMP threads.

Those threads spin between torch's operations, so a second pool would fight them for the cores.
Numba's own threading layers also abort after a fork, or when two Python threads call at once.
"""

import ctypes
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import torch

_Callback = ctypes.CFUNCTYPE(None, ctypes.py_object)
_forked = False


def _note_fork() -> None:
    global _forked
    _forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)

# A look-up through torch's extension finds whichever OpenMP library torch is linked to.
_parallel = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
if _parallel is not None:
    _parallel.argtypes = [_Callback, ctypes.py_object, ctypes.c_uint, ctypes.c_uint]
    _parallel.restype = None
_call = _Callback(lambda work: work())


def run_shares(run_share: Callable[[int], None], shares: int) -> None:
    """Call `run_share` with each of 0..shares-1, in parallel where it releases the GIL."""
    if shares == 1:
        return run_share(0)
    if _parallel is None or _forked:  # OpenMP's threads don't survive a fork
        with ThreadPoolExecutor(shares) as threads:
            list(threads.map(run_share, range(shares)))
        return
    waiting, errors = iter(range(shares)), []

    def work() -> None:
        try:
            for share in waiting:
                run_share(share)
        except BaseException as error:  # ctypes would print it and carry on
            errors.append(error)

    # Asking for torch's usual team size keeps OpenMP from stopping and starting threads.
    _parallel(_call, work, torch.get_num_threads(), 0)
    if errors:
        raise errors[0]
