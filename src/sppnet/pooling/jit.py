"""Numba compilation with a disk cache that is never stale and never required."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from zlib import crc32

import numba

# Numba watches only the file that defines a kernel, not the files of the functions it calls.
_SOURCES = sorted(Path(__file__).parent.rglob("*.py"))
_VERSION = crc32(b"".join(path.read_bytes() for path in _SOURCES))


def kernel(function: Callable[..., Any], *, allocates: bool = False) -> Any:
    """Compile a function that Python calls. It runs without the GIL."""
    function.__qualname__ += f"_{_VERSION:08x}"
    compiled = numba.njit(
        function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=allocates
    )
    try:
        compiled.enable_caching()
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return compiled
    return compiled


def subroutine(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call, with no reference counting on its arrays."""
    return numba.njit(
        function, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False
    )
