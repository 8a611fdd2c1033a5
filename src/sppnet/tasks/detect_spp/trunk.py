"""The paper's conv5, made from any backbone: one narrow map at a stride of about 16."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sppnet.nets import Backbone, FrozenNet

_STRIDE = 16
_CHANNELS = 256
_WHITENING = 0.25  # the power of its variance that divides each axis; 0.5 would make all equal


class Trunk(Backbone):
    """A backbone's coarse levels alone; finer ones would only fill the cache."""

    def __init__(self, whole: Backbone) -> None:
        least = min(_STRIDE, max(level.grid.stride for level in whole.levels))
        self.whole = whole
        self._kept = [i for i, level in enumerate(whole.levels) if level.grid.stride >= least]
        self.levels = [whole.levels[place] for place in self._kept]
        self.grid = min((level.grid for level in self.levels), key=lambda grid: grid.stride)
        self.networks, self.multiple = whole.networks, whole.multiple
        self.device, self.dtype = whole.device, whole.dtype
        self.lost = 0  # the cells along a side that a network loses for want of padding
        if isinstance(whole, FrozenNet):
            self.lost = math.ceil(whole.net.design.side / whole.net.stride) - whole.net.cells

    @property
    def digest(self) -> str:
        return f"{self.whole.digest} {self._kept}"

    def __call__(self, pixels: Tensor) -> list[Tensor]:
        maps = self.whole(pixels)
        return [maps[place] for place in self._kept]


class Narrowing(nn.Module):
    """Projects the levels, side by side at the finest one's stride, on their principal axes."""

    axes: Tensor
    offset: Tensor

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self.channels, self.width = list(channels), min(sum(channels), _CHANNELS)
        self.register_buffer("axes", torch.zeros(self.width, sum(channels)))
        self.register_buffer("offset", torch.zeros(self.width))

    def fit(self, cells: Tensor) -> None:
        """From (N, channels of all levels) typical cells."""
        variance, mean = torch.var_mean(cells, 0, correction=0)
        floors = [part.mean().expand(len(part)) for part in variance.split(self.channels)]
        gain = (variance + 0.01 * torch.cat(floors) + 1e-8).rsqrt()
        standard = (cells - mean) * gain
        spreads, axes = torch.linalg.eigh(standard.T @ standard / len(cells))
        spreads, axes = spreads[-self.width :].clamp_min(1e-2), axes[:, -self.width :]
        weights = spreads**-_WHITENING
        weights /= (spreads * weights**2).mean().sqrt()
        self.axes.copy_(weights[:, None] * axes.T * gain)
        self.offset.copy_(-self.axes @ mean.to(self.axes))

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        # Projecting before enlarging gives the same map for less work.
        parts = [
            nn.functional.linear(level.permute(0, 2, 3, 1), axes.to(level)).permute(0, 3, 1, 2)
            for level, axes in zip(maps, self.axes.split(self.channels, 1), strict=True)
        ]
        total, *others = sorted(parts, key=Tensor.numel, reverse=True)
        for part in others:
            total += nn.functional.interpolate(part, total.shape[2:], mode="bilinear")
        return total.add_(self.offset.to(total)[:, None, None])
