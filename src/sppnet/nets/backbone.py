"""Frozen networks that turn pixels into feature maps with known grids."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn

from sppnet.errors import InputError
from sppnet.geometry.grid import Grid
from sppnet.nets.allocator import keep_freed_memory
from sppnet.nets.devices import working_dtype
from sppnet.nets.fusing import fold_norms, fuse_mlps
from sppnet.nets.pretrained import Network
from sppnet.nets.tracing import grids_by_width, trace

_ODD_PATCH = 14


@dataclass(frozen=True)
class Level:
    """One of a backbone's maps."""

    channels: int
    grid: Grid


class Backbone:
    """One network or several, side by side; their maps are listed one after another."""

    def __init__(self, networks: Sequence[Network], device: torch.device) -> None:
        keep_freed_memory()
        self.networks = tuple(networks)
        self.device = device
        self.dtype = working_dtype(device)
        self.levels: list[Level] = []
        self._modules = []
        for network in networks:
            module, levels = self._prepared(network)
            module.to(device, self.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
            fuse_mlps(module)
            self._modules.append(module)
            self.levels += levels
        # Inputs have sides that are multiples of this.
        self.multiple = math.lcm(*(int(level.grid.stride) for level in self.levels))

    @property
    def name(self) -> str:
        return "+".join(network.name for network in self.networks)

    @cached_property
    def digest(self) -> str:
        """Differs whenever the maps would."""
        parts = [network.digest() for network in self.networks]
        return hashlib.sha256(repr((parts, self.dtype)).encode()).hexdigest()

    @torch.no_grad()
    def __call__(self, pixels: Tensor) -> list[Tensor]:
        """(N, H, W, 3) bytes in; a channels-last (N, C, H / stride, W / stride) for each level."""
        pixels = pixels.to(self.device)
        maps = []
        for network, module in zip(self.networks, self._modules, strict=True):
            maps += module(normalised(pixels, network.mean, network.std, self.dtype))
        return [level.contiguous(memory_format=torch.channels_last) for level in maps]

    def _prepared(self, network: Network) -> tuple[nn.Module, list[Level]]:
        module = network.build()
        strides = module.feature_info.reduction()  # type: ignore[union-attr, operator]
        height, width = 2 * max(strides), 3 * max(strides)
        unusable = InputError(f"backbone {network.name}: it does not map images of any size")
        try:
            maps, calls = trace(module, torch.zeros(1, 3, height, width))
        except (RuntimeError, AssertionError) as error:
            raise unusable from error
        if [level.shape[2:] for level in maps] != [(height // s, width // s) for s in strides]:
            raise unusable
        fold_norms(module, calls)
        if set(strides) == {_ODD_PATCH}:
            module = nn.Sequential(_Shrink(), module)
            return module, [Level(level.shape[1], Grid(16, 8)) for level in maps]
        grids = grids_by_width(calls, width)
        return module, [
            Level(level.shape[1], grids.get(level.shape[3], Grid(stride, stride / 2)))
            for level, stride in zip(maps, strides, strict=True)
        ]


def normalised(
    pixels: Tensor, mean: Sequence[float], std: Sequence[float], dtype: torch.dtype
) -> Tensor:
    """(N, H, W, 3) bytes as a network takes them: (N, 3, H, W), channels-last."""
    # Whole rows of statistics: a last axis of three defeats vectorisation.
    means, stds = torch.tensor([mean, std], device=pixels.device).repeat(1, pixels.shape[2])
    rows = torch.addcmul(-means / stds, pixels.flatten(2), 1 / (255 * stds)).to(dtype)
    return rows.view(pixels.shape).permute(0, 3, 1, 2)


class _Shrink(nn.Module):
    """Lets 14-pixel patches cover 16 pixels each, so that they line up with other networks."""

    def forward(self, pixels: Tensor) -> Tensor:
        size = [side // 16 * _ODD_PATCH for side in pixels.shape[2:]]
        return nn.functional.interpolate(pixels, size, mode="bilinear")
