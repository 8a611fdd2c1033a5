"""The Triton back end, for CUDA."""

from functools import lru_cache
from itertools import product

import torch
import triton
import triton.language as tl
from torch import Tensor

from sppnet.pooling import plain
from sppnet.pooling.bins import Bins
from sppnet.pooling.cuda.kernels import merge_maxima, pool_bins, unpool_bins
from sppnet.pooling.levels import find_sources, lay_out
from sppnet.pooling.options import sum_dtype

_LARGEST_COPY = 2**28  # bytes of maps that may be copied to channels-last
_SUMS = {torch.float32: tl.float32, torch.float64: tl.float64}
TUNE = {}


def pool(maps: Tensor, bins: Bins, mode: str, pooled: Tensor, winners: Tensor) -> None:
    windows, count, channels = pooled.shape
    tracks = mode == "max" and winners.numel() > 0
    if maps.stride(1) != 1 and windows > len(maps) and maps.nbytes <= _LARGEST_COPY:
        maps = maps.contiguous(memory_format=torch.channels_last)  # so that loads coalesce
    merges = bins.nested and mode == "max" and not tracks
    direct, merged = _tables(bins.sides, merges, maps.device)
    dtype = _SUMS[sum_dtype(maps.dtype)]
    side, block, warps = _patch(windows * len(direct), channels)
    blocks = triton.cdiv(channels, block)
    with torch.cuda.device_of(maps):
        pool_bins[(windows * len(direct) * blocks,)](
            *(maps, pooled, winners, *_upload(bins, maps.device), direct, len(direct), count),
            *(sum(bins.sides), *maps.shape[1:], *maps.stride()),
            *(mode == "max", tracks, dtype, side, block),
            num_warps=warps,
        )
        if len(merged):
            merge_maxima[(windows * len(merged) * blocks,)](
                pooled, merged, len(merged), count, channels, dtype, block, num_warps=1
            )


def unpool(grad: Tensor, winners: Tensor, bins: Bins, mode: str, gradient: Tensor) -> None:
    if torch.are_deterministic_algorithms_enabled():  # atomic sums come in any order
        return plain.unpool(grad, winners, bins, mode, gradient)
    windows, count, channels = grad.shape
    dtype = sum_dtype(grad.dtype)
    sums = gradient.zero_() if gradient.dtype == dtype else torch.zeros_like(gradient, dtype=dtype)
    table, _ = _tables(bins.sides, False, grad.device)
    side, block, warps = _patch(windows * count, channels)
    with torch.cuda.device_of(grad):
        unpool_bins[(windows * count * triton.cdiv(channels, block),)](
            *(sums, grad, winners, *_upload(bins, grad.device), table, count, count),
            *(sum(bins.sides), *gradient.shape[1:], mode == "max", _SUMS[dtype], side, block),
            num_warps=warps,
        )
    gradient.copy_(sums)


def _patch(bins: int, channels: int) -> tuple[int, int, int]:
    """A program's patch side, channels and warps. Few bins must each be spread over more threads."""
    if TUNE:
        return TUNE["p"]
    if bins * channels < 2**20:
        return 8, 32, 4
    return 2, min(128, max(32, triton.next_power_of_2(channels))), 1


def _upload(bins: Bins, device: torch.device) -> tuple[Tensor, Tensor]:
    images = torch.from_numpy(bins.frames[:, 0].copy())
    edges = torch.from_numpy(bins.edges)
    return images.to(device, non_blocking=True), edges.to(device, non_blocking=True)


@lru_cache(maxsize=64)
def _tables(sides: tuple[int, ...], merges: bool, device: torch.device) -> tuple[Tensor, Tensor]:
    """The bins to read from the map, and those to merge from them."""
    direct, merged = [], []
    for level, fine in find_sources(lay_out(sides), merges)[::-1]:  # the slowest bins start first
        for row, column in product(range(level.rows), range(level.columns)):
            place = level.first_bin + row * level.columns + column
            if fine is None:
                direct.append([place, level.first_row + row, level.first_column + column, 0, 0])
            else:
                down, across = fine.rows // level.rows, fine.columns // level.columns
                first = fine.first_bin + row * down * fine.columns + column * across
                merged.append([place, first, fine.columns, down, across])
    return (
        torch.tensor(direct, dtype=torch.int32, device=device),
        torch.tensor(merged, dtype=torch.int32, device=device),
    )
