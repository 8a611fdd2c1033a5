"""Patches: regions of a backbone's maps, ready to be brought onto the heads' common grid.

Shifting, zooming and mirroring a patch augments training without another backbone pass.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sppnet.features.views import TURNS, as_boxes
from sppnet.geometry.grid import Grid
from sppnet.nets import Level

POSES = 2 * TURNS
_WANTED_STRIDE = 16


@dataclass(frozen=True)
class Layout:
    """How a backbone's levels feed the heads: a coarse grid, and a fine one that halves it."""

    levels: tuple[Level, ...]

    @property
    def stride(self) -> float:
        return min(
            (level.grid.stride for level in self.levels), key=lambda s: abs(s - _WANTED_STRIDE)
        )

    @property
    def fine(self) -> list[bool]:
        return [level.grid.stride < self.stride for level in self.levels]

    @property
    def grid(self) -> Grid:
        """The coarse grid. It starts where the finest level does, which then needs no blurring."""
        finest = min((level.grid for level in self.levels), key=lambda grid: grid.stride)
        return Grid(self.stride, finest.origin + self.stride / 2)


@dataclass(frozen=True, eq=False)
class Frame:
    """Where a patch lies on a view's canvas."""

    origin: np.ndarray  # x, y of the patch's first corner, in pixels
    step: np.ndarray  # pixels per coarse cell along x and y; x is negative if it is mirrored

    def to_cells(self, boxes: np.ndarray) -> np.ndarray:
        return as_boxes((boxes.reshape(-1, 2, 2) - self.origin) / self.step)


@dataclass(frozen=True, eq=False)
class Resampling:
    """Linear interpolation along rows, then columns. As two products, its backward is quick."""

    rows: Tensor  # (N, H out, H in)
    columns: Tensor  # (N, W out, W in)

    def __call__(self, cells: Tensor) -> Tensor:
        """(N, H in, W in, C) to (N, H out, W out, C)."""
        tall = (self.rows @ cells.flatten(2)).unflatten(2, cells.shape[2:])
        return self.columns[:, None] @ tall


@dataclass(frozen=True, eq=False)
class Patches:
    maps: list[Tensor]  # for each level (N, H, W, C)
    resamplings: list[Resampling]
    inside: Tensor  # (N, H, W, 1): 1 on coarse cells that lie on the canvas, else 0
    poses: Tensor  # (N,) below POSES: the view's turn, and whether the patch mirrors its maps


def cut(
    layout: Layout,
    maps: Sequence[list[Tensor]],
    frames: Sequence[Frame],
    turns: Sequence[int],
    size: tuple[int, int],
    device: torch.device,
    dtype: torch.dtype,
) -> Patches:
    """A batch of patches, each `size` (columns, rows) coarse cells, one from each set of maps."""
    origins = np.stack([frame.origin for frame in frames])  # (N, 2)
    steps = np.stack([frame.step for frame in frames])

    def positions(axis: int, per_cell: int) -> np.ndarray:
        centres = (np.arange(size[axis] * per_cell) + 0.5) / per_cell
        return origins[:, axis, None] + steps[:, axis, None] * centres

    def tensor(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(device, dtype)

    crops, resamplings = [], []
    for place, (level, fine) in enumerate(zip(layout.levels, layout.fine, strict=True)):
        sources = [one[place][0].permute(1, 2, 0) for one in maps]
        lengths = np.array([(source.shape[1], source.shape[0]) for source in sources])
        (lefts, columns), (tops, rows) = (
            _interpolation(level.grid.to_cells(positions(axis, 1 + fine)), lengths[:, axis])
            for axis in (0, 1)
        )
        crops.append(
            _stacked(sources, tops, lefts, rows.shape[2], columns.shape[2]).to(device, dtype)
        )
        resamplings.append(Resampling(tensor(rows), tensor(columns)))

    canvases = lengths * level.grid.stride
    across, down = (
        (positions(a, 1) > 0) & (positions(a, 1) < canvases[:, a, None]) for a in (0, 1)
    )
    inside = tensor(down[:, :, None, None] & across[:, None, :, None])
    poses = np.array(turns) + TURNS * (steps[:, 0] < 0)
    return Patches(crops, resamplings, inside, torch.from_numpy(poses).to(device))


def whole(
    layout: Layout, maps: list[Tensor], turn: int, device: torch.device, dtype: torch.dtype
) -> Patches:
    """All of one view's maps, on `layout.grid`."""
    cells = layout.levels[0].grid.stride / layout.stride
    size = math.ceil(maps[0].shape[3] * cells), math.ceil(maps[0].shape[2] * cells)
    frame = Frame(np.full(2, layout.grid.origin), np.full(2, layout.stride))
    return cut(layout, [maps], [frame], [turn], size, device, dtype)


def _interpolation(cells: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first cell read and (N, K, span) weights, for (N, K) places on maps of N lengths."""
    index = (cells - 0.5).clip(0, lengths[:, None] - 1).astype(np.float32)
    first = np.floor(index.min(1))
    index -= first[:, None]
    # Few distinct spans, because each new shape costs the matrix library a fresh kernel.
    span = min(4 * math.ceil((index.max() + 1) / 4), lengths.max())
    return first.astype(int), (1 - abs(index[..., None] - np.arange(span, dtype=np.float32))).clip(
        0
    )


def _stacked(
    sources: list[Tensor], tops: np.ndarray, lefts: np.ndarray, height: int, width: int
) -> Tensor:
    crops = [s[y : y + height, x : x + width] for s, y, x in zip(sources, tops, lefts, strict=True)]
    if len(crops) == 1 and crops[0].shape[:2] == (height, width):
        return crops[0][None]
    batch = crops[0].new_empty(len(crops), height, width, crops[0].shape[2])
    for room, crop in zip(batch, crops, strict=True):
        rows, columns = crop.shape[:2]
        room[:rows, :columns] = crop
        room[rows:] = room[:rows, columns:] = 0
    return batch
