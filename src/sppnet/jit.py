"""Numba compilation with a disk cache that is never stale and never required."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any
from zlib import crc32

import numba
import numba.extending

# Callers leave out an intrinsic's first argument, which Numba's own annotations don't allow for.
intrinsic: Callable[[Callable[..., Any]], Any] = numba.extending.intrinsic
# Kernels allocate nothing, so they can do without reference counting.
_compile: Any = partial(numba.njit, error_model="numpy", no_cfunc_wrapper=True, _nrt=False)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It runs without the GIL."""
    function.__qualname__ += f"_{_version(function.__module__.split('.')[1]):08x}"
    compiled = _compile(function, nogil=True)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled.enable_caching()
    return compiled


def subroutine(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return _compile(function, no_cpython_wrapper=True)


@cache
def _version(package: str) -> int:
    # Numba watches only the file that defines a kernel, not the files of the functions it calls.
    sources = [Path(__file__), *sorted(Path(__file__).with_name(package).rglob("*.py"))]
    return crc32(b"".join(path.read_bytes() for path in sources))
