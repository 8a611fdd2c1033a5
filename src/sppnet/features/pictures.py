"""Training images at their working size, decoded once."""

import shutil
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from PIL import Image

from sppnet.data import load_image
from sppnet.data.depth import ValueRange
from sppnet.features.cache import cache_folder

_MOST_BYTES = 20 * 10**9
_SHARE_OF_FREE_DISK = 0.25


class Pictures:
    """They are kept in a file with no name, which the system holds in memory as far as it can,
    and which goes when the process does. Those that don't fit are decoded each time."""

    def __init__(
        self,
        paths: Sequence[Path],
        sizes: Sequence[tuple[int, int]],
        value_range: ValueRange | None,
        processes: int = 1,
    ) -> None:
        self.paths, self.sizes, self._value_range = paths, sizes, value_range
        self._starts: dict[int, int] = {}
        self._lock = threading.Lock()
        self._file, self._room, self._end = None, 0.0, 0
        with suppress(OSError):  # the file only saves time
            cache_folder().mkdir(parents=True, exist_ok=True)
            self._file = tempfile.TemporaryFile(buffering=0, dir=cache_folder())  # noqa: SIM115
            free = shutil.disk_usage(cache_folder()).free
            self._room = min(_MOST_BYTES, _SHARE_OF_FREE_DISK * free) / processes

    def __getitem__(self, place: int) -> Image.Image:
        width, height = size = self.sizes[place]
        length = 3 * width * height
        if self._file and place in self._starts:
            with self._lock:
                self._file.seek(self._starts[place])
                stored = self._file.read(length)
            return Image.frombytes("RGB", size, stored)
        picture = load_image(self.paths[place], size=size, value_range=self._value_range)
        with self._lock, suppress(OSError):
            if self._file and self._end + length <= self._room:
                self._file.seek(self._end)
                if self._file.write(picture.tobytes()) == length:
                    self._starts[place], self._end = self._end, self._end + length
        return picture

    def close(self) -> None:
        if self._file:
            self._file.close()
