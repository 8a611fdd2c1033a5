"""Fully convolutional classification: the logits of every window, from one pass."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from sppnet.geometry.grid import Grid
from sppnet.nets.convnet import ConvNet
from sppnet.nets.halves import Trunk


class FullyConvolutional(nn.Module):
    """A fixed-size classifier that slides over images of any size, sharing its weights.

    (N, 3, H, W) normalised pixels give (N, classes, rows, columns) logits, one for each window of
    the network's own size; `grid` holds their centres. `fine` undoes the last subsampling by
    taking it at every offset, which divides the step between windows by its stride.
    """

    def __init__(self, net: ConvNet, fine: bool = False) -> None:
        super().__init__()
        if len(net.levels) > 1:
            raise ValueError("a pyramid head has no fixed size; use ConvNet.score_windows")
        self.net, self.fine = net, fine
        (self.bins,) = net.levels
        self.kernel = -(-net.cells // self.bins)
        # Global pooling doesn't subsample, so there the last subsampling is inside the trunk.
        self.pool_stride = net.cells // self.bins if self.bins > 1 else 1
        self.shifts = 2 if fine and self.bins == 1 and isinstance(net.trunk, Trunk) else 1
        step = net.stride / self.shifts if fine else net.stride * self.pool_stride
        self.grid = Grid(step, net.design.side / 2)

    def forward(self, pixels: Tensor) -> Tensor:
        with self.shifting():
            return self.from_maps(self.net.trunk(pixels))

    @contextmanager
    def shifting(self) -> Iterator[None]:
        """While this lasts, the trunk gives the maps that `from_maps` takes."""
        trunk: Any = self.net.trunk
        if self.shifts == 1:
            yield
            return
        with trunk.before_last_stride(_shifted):
            yield

    def from_maps(self, maps: Tensor) -> Tensor:
        return self.slide(self.net.head, self.pooled(maps))

    def pooled(self, maps: Tensor) -> Tensor:
        """The maps after the head's pooling, at every offset if `fine`."""
        pool = functional.max_pool2d if self.net.pool.mode == "max" else functional.avg_pool2d
        pooled = pool(maps, self.kernel, 1 if self.fine else self.pool_stride)
        return _interleaved(pooled) if self.shifts > 1 else pooled

    def slide(self, head: Any, pooled: Tensor) -> Tensor:
        """Apply a head made for one window's bins to every window."""
        if self.bins > 1:
            first, head = head[0], head[1:]
            filters = first.weight.view(len(first.weight), -1, self.bins, self.bins)
            apart = self.pool_stride if self.fine else 1
            pooled = functional.conv2d(pooled, filters, first.bias, dilation=apart)
        cells = pooled.permute(0, 2, 3, 1)
        return head(cells.flatten(0, 2)).unflatten(0, cells.shape[:3]).permute(0, 3, 1, 2)


def _shifted(maps: Tensor) -> Tensor:
    """Each map from its four offsets, as a batch four times the size."""
    copies = [functional.pad(maps, (-x, x, -y, y)) for y, x in product((0, 1), repeat=2)]
    return torch.stack(copies, 1).flatten(0, 1).contiguous(memory_format=torch.channels_last)


def _interleaved(maps: Tensor) -> Tensor:
    """The reverse of `_shifted`, without the last row and column, which reach past the image."""
    together = maps.unflatten(0, (-1, 4)).transpose(1, 2).flatten(1, 2)
    return functional.pixel_shuffle(together, 2)[:, :, :-1, :-1]
