"""The feature maps of one training run: in memory up to a budget, on disk beyond it."""

import mmap
import tempfile
from collections.abc import Hashable
from dataclasses import dataclass
from typing import IO

import torch
from torch import Tensor

from sppnet.features.cache import cache_folder

MEMORY_BUDGET = 1_200_000_000


@dataclass(frozen=True)
class _Spilled:
    start: int
    shape: torch.Size  # (1, H, W, C)


class MapStore:
    """Holds bfloat16 maps. The spill file has no name, so it goes when the process does."""

    def __init__(self, budget: int = MEMORY_BUDGET) -> None:
        self._room = budget
        self._maps: dict[Hashable, list[Tensor | _Spilled]] = {}
        self._file: IO[bytes] | None = None

    def __setitem__(self, key: Hashable, maps: list[Tensor]) -> None:
        self._maps[key] = [self._placed(level) for level in maps]

    def __getitem__(self, key: Hashable) -> list[Tensor]:
        return [
            level if isinstance(level, Tensor) else self._read(level) for level in self._maps[key]
        ]

    def close(self) -> None:
        self._maps.clear()
        if self._file:
            self._file.close()

    def _placed(self, level: Tensor) -> Tensor | _Spilled:
        self._room -= level.nbytes
        if self._room >= 0:
            return level
        if self._file is None:
            # Not the system's temporary folder, which is often memory.
            cache_folder().mkdir(parents=True, exist_ok=True)
            self._file = tempfile.TemporaryFile(dir=cache_folder())  # noqa: SIM115
        cells = level.permute(0, 2, 3, 1).contiguous()
        end = self._file.tell()
        start = self._file.seek(end + -end % mmap.ALLOCATIONGRANULARITY)
        self._file.write(cells.view(torch.uint8).numpy().data)
        self._file.flush()
        return _Spilled(start, cells.shape)

    def _read(self, level: _Spilled) -> Tensor:
        """Mapped afresh each time: only the cells used are read, and none stay resident."""
        assert self._file
        size = level.shape.numel() * torch.bfloat16.itemsize
        mapped = mmap.mmap(self._file.fileno(), size, offset=level.start)
        return torch.frombuffer(mapped, dtype=torch.bfloat16).view(level.shape).permute(0, 3, 1, 2)
