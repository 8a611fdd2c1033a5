"""Where each box is pooled from: which scale, and which cells of that scale's map."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sppnet.features.scale import MOST_PIXELS
from sppnet.features.views import View
from sppnet.geometry.grid import Grid
from sppnet.pooling import window_pool

LEVELS = (6, 3, 2, 1)
BINS = sum(side**2 for side in LEVELS)
_BEST_AREA = 224**2

Maps = Mapping[View, Tensor]  # one (1, C, H, W) map for each scale


@dataclass(frozen=True, eq=False)
class Windows:
    """An image's boxes, with those that land on the same cells as one window; in scale order."""

    views: tuple[View, ...]  # only the scales that have a window
    scales: np.ndarray  # (W,) places in `views`
    cells: np.ndarray  # (W, 4) half-open
    boxes: Tensor  # (W, 4) the first box that landed on each
    frames: Tensor  # (W, 4) the part of the image that the cells cover
    of_box: np.ndarray  # (K,) the window of each box given

    def __len__(self) -> int:
        return len(self.scales)

    def pooled(self, maps: Maps, rows: np.ndarray, mode: str) -> Tensor:
        """(len(rows), BINS, C) for windows given in ascending order."""
        scales, cells = self.scales[rows], torch.from_numpy(self.cells[rows])
        parts = [
            window_pool(maps[self.views[s]], cells[scales == s], levels=LEVELS, mode=mode)
            for s in np.unique(scales)
        ]
        return torch.cat(parts) if len(parts) > 1 else parts[0]


def scale_views(size: tuple[int, int], sides: Sequence[int], multiple: int) -> list[View]:
    """A view for each short side. Long thin images stop growing at the limit on a view's area."""
    most = math.sqrt(MOST_PIXELS / math.prod(size))
    return [View.of(size, min(side / min(size), most), multiple) for side in sides]


def place(boxes: np.ndarray, views: Sequence[View], grid: Grid, lost: int = 0) -> Windows:
    """Give each box the view that brings its area nearest 224 x 224, and its cells there."""
    zooms = np.array([math.prod(view.resized) / math.prod(view.original) for view in views])
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    used, scales = np.unique(
        abs(areas[:, None] * zooms - _BEST_AREA).argmin(1), return_inverse=True
    )
    views = [views[scale] for scale in used]
    cells, frames = np.empty((len(boxes), 4), np.int32), np.empty_like(boxes)
    for scale, view in enumerate(views):
        own = scales == scale
        count = np.array(view.canvas) // grid.stride - lost
        cells[own] = _cells(view.to_canvas(boxes[own]), grid, count)
        frames[own] = view.to_image(grid.to_pixels(cells[own]))
    keys = np.column_stack([scales, cells])
    _, first, of_box = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    kept = torch.from_numpy(boxes[first]), torch.from_numpy(frames[first])
    return Windows(tuple(views), scales[first], cells[first], *kept, of_box.ravel())


def _cells(boxes: np.ndarray, grid: Grid, count: np.ndarray) -> np.ndarray:
    """The cells whose centres lie strictly inside, or else the one under the box's middle."""
    low, high = np.hsplit(grid.to_cells(boxes), 2)
    start, end = np.floor(low + 0.5), np.ceil(high - 0.5)
    start = np.where(start < end, start, (low + high) // 2)
    start = start.clip(0, count - 1)
    return np.hstack([start, end.clip(start + 1, count)])
