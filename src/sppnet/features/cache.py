"""Feature maps kept on disk from one training run to the next."""

import os
from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, save_file
from torch import Tensor

from sppnet.errors import InputError
from sppnet.files import replacing

_DEFAULT_GIGABYTES = "8"


def cache_folder() -> Path:
    if chosen := os.environ.get("SPPNET_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sppnet"


class MapCache:
    """One file for each key, the least recently used going first when the folder is full.

    Processes need no lock: files appear whole, and one that has gone or is damaged is a miss.
    The cache only saves time, so a full or read-only disk is not an error.
    """

    def __init__(self) -> None:
        self.folder = cache_folder() / "feature-maps"
        gigabytes = os.environ.get("SPPNET_CACHE_GB", _DEFAULT_GIGABYTES)
        try:
            self.limit = int(float(gigabytes) * 1e9)
        except (ValueError, OverflowError) as error:
            raise InputError(f"SPPNET_CACHE_GB: {gigabytes!r} is not a number") from error
        self.hits = 0
        self._used = 0  # by this run, which stops adding before it would evict its own maps
        self._room = 0

    def get(self, key: str) -> list[Tensor] | None:
        path = self.folder / f"{key}.maps"
        try:
            stored = load(path.read_bytes())
        except (OSError, SafetensorError):
            return None
        with suppress(OSError):
            os.utime(path)
        self.hits += 1
        self._used += sum(level.nbytes for level in stored.values())
        return [stored[str(place)].permute(0, 3, 1, 2) for place in range(len(stored))]

    def put(self, key: str, maps: list[Tensor]) -> None:
        size = sum(level.nbytes for level in maps) + 1024  # with the header
        if self._used + size > self.limit:
            return
        self._used += size
        if size > self._room:
            self._room = self._evict(size)
        self._room -= size
        stored = {str(place): level.permute(0, 2, 3, 1) for place, level in enumerate(maps)}
        with suppress(OSError, SafetensorError), replacing(self.folder / f"{key}.maps") as scratch:
            save_file(stored, scratch)

    def _evict(self, needed: int) -> int:
        """Make room for a while; little enough that other processes' files are soon counted."""
        wanted = max(needed, self.limit // 50)
        files = []
        for path in [*self.folder.glob("*.maps"), *self.folder.glob(".*.part")]:
            with suppress(OSError):
                status = path.stat()
                files.append((status.st_mtime, status.st_size, path))
        free = self.limit - sum(size for _, size, _ in files)
        for _, size, path in sorted(files):
            if free >= wanted:
                break
            with suppress(OSError):
                path.unlink()
            free += size
        return wanted
