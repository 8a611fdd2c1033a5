"""What runs on a cluster's machines, and the rows that go to them and come back."""

import io
import os
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sppnet.data.inputs import attempt
from sppnet.errors import InputError

Arrays = dict[str, Any]  # NumPy arrays, or lists that stand for them
Build = Callable[[str], Callable[[Path], Arrays]]  # given a device, the work on one image


def order(path: Path) -> dict[str, Any]:
    """Names go as bytes, since not every file's name is valid Unicode."""
    return {"name": os.fsencode(path), "path": os.fsencode(path.absolute()), "bytes": _size(path)}


def run(build: Any, device: str, orders: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """One task. `build` refers to a `Build` in Ray's object store."""
    work, outcomes = _built(build, device), []
    for name, full, size in zip(orders["name"], orders["path"], orders["bytes"], strict=True):
        path = Path(os.fsdecode(full))
        if _size(path) != size:  # not the image's fault, so it stops the run
            raise InputError(
                f"{path}: is missing or another file on a worker; "
                "every machine needs the images at the same path"
            )
        found = attempt(work, path)
        if isinstance(found, InputError):
            found = {"error": np.array(str(found).replace(str(path), os.fsdecode(name), 1))}
        np.savez(file := io.BytesIO(), **found)
        outcomes.append(file.getvalue())
    return {"outcome": np.array(outcomes, object)}


def outcome(sent: bytes) -> Arrays | InputError:
    with np.load(io.BytesIO(sent)) as arrays:
        return InputError(str(arrays["error"])) if "error" in arrays else dict(arrays)


@lru_cache(maxsize=1)
def _built(build: Any, device: str) -> Callable[[Path], Arrays]:
    import ray

    torch.set_num_threads(1)  # Ray runs a worker for each core
    return ray.get(build)(device)


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return -1
