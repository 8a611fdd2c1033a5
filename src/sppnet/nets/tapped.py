"""A whole classification network that also gives the maps from before its last subsampling."""

from functools import cached_property

import torch
from torch import Tensor

from sppnet.nets.backbone import Backbone, Level
from sppnet.nets.frozen import FrozenNet
from sppnet.nets.halves import Trunk
from sppnet.nets.tracing import grids_by_width, trace


def tapped(frozen: FrozenNet) -> Backbone:
    """The top maps, which its head reads, and then finer ones if it is a pooled timm network.

    Under global pooling the top maps need not keep things in their places, and often don't.
    """
    return _Tapped(frozen) if isinstance(frozen.net.trunk, Trunk) else frozen


class _Tapped(Backbone):
    def __init__(self, frozen: FrozenNet) -> None:
        self.networks, self.device, self.dtype = frozen.networks, frozen.device, frozen.dtype
        trunk, side = frozen.net.trunk, frozen.net.design.side
        assert isinstance(trunk, Trunk)
        self._frozen, self._trunk, self.multiple = frozen, trunk, frozen.multiple
        shapes, blank = [], torch.zeros(1, 3, side, side, dtype=self.dtype, device=self.device)
        with trunk.before_last_stride(lambda maps: shapes.append(maps.shape)):
            grids = grids_by_width(trace(trunk, blank)[1], side)
        _, channels, _, columns = shapes[0]
        self.levels = [*frozen.levels, Level(channels, grids[columns])]

    @cached_property
    def digest(self) -> str:
        return f"{self._frozen.digest} tapped"

    def __call__(self, pixels: Tensor) -> list[Tensor]:
        found: list[Tensor] = []
        with self._trunk.before_last_stride(found.append):
            top = self._frozen(pixels)
        return [*top, found[0].contiguous(memory_format=torch.channels_last)]
