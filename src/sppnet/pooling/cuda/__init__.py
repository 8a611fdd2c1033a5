"""The Triton back end, for CUDA."""

from functools import lru_cache
from itertools import product
from typing import Any

import torch
import triton.language as tl
from torch import Tensor

from sppnet.pooling import plain
from sppnet.pooling.bins import Bins
from sppnet.pooling.cuda.kernels import device_rule, merge_maxima, pool_bins, unpool_bins
from sppnet.pooling.levels import find_sources, lay_out
from sppnet.pooling.options import sum_dtype

_LARGEST_COPY = 2**28  # bytes of maps that may be copied to channels-last
_SUMS = {torch.float32: tl.float32, torch.float64: tl.float64}


def pool(maps: Tensor, bins: Bins, pooled: Tensor, winners: Tensor) -> None:
    windows, count, channels = pooled.shape
    tracks = winners.numel() > 0
    if maps.stride(1) != 1 and windows > 16 * len(maps) and maps.nbytes <= _LARGEST_COPY:
        maps = maps.contiguous(memory_format=torch.channels_last)  # so that loads coalesce
    merges = bins.nested and bins.mode == "max" and not tracks
    direct, merged = _tables(bins.sides, merges, maps.device)
    with torch.cuda.device_of(maps):
        _launch(pool_bins, (maps, pooled, winners), (*maps.stride(), tracks), bins, direct, count)
        if listed := merged.shape[0]:
            block, warps = _block(channels)
            merge_maxima[(windows * listed * -(-channels // block),)](
                *(pooled, merged, listed, count, channels, _SUMS[sum_dtype(maps.dtype)], block),
                num_warps=warps,
            )


def unpool(grad: Tensor, winners: Tensor, bins: Bins, gradient: Tensor) -> None:
    if torch.are_deterministic_algorithms_enabled():  # atomic sums come in any order
        return plain.unpool(grad, winners, bins, gradient)
    dtype = sum_dtype(grad.dtype)
    sums = gradient.zero_() if gradient.dtype == dtype else torch.zeros_like(gradient, dtype=dtype)
    table, _ = _tables(bins.sides, False, grad.device)
    with torch.cuda.device_of(grad):
        _launch(unpool_bins, (sums, grad, winners), (), bins, table, grad.shape[1])
    gradient.copy_(sums)


def _launch(
    kernel: Any, tensors: tuple[Tensor, ...], extras: tuple, bins: Bins, table: Tensor, count: int
) -> None:
    """Run a program for each window, row of `table` and block of channels."""
    maps, listed = tensors[0], table.shape[0]
    _, channels, height, width = maps.shape
    tasks = len(bins.spans) * listed
    side, (block, warps) = 2, _block(channels)
    if tasks * channels < 2**20 and height * width > 64:  # few bins: give each more threads
        side, block, warps = 8, 32, 4
    spans = (_kept_spans if bins.reused else _spans)(bins, maps.device)
    kernel[(tasks * -(-channels // block),)](
        *(*tensors, spans, table, listed, count, channels, height, width, *extras),
        *(bins.mode == "max", device_rule(bins.rule), bins.mode == "area"),
        *(_SUMS[sum_dtype(maps.dtype)], side, block),
        num_warps=warps,
    )


def _block(channels: int) -> tuple[int, int]:
    """A program's channels and warps. Starting one takes as long as a small bin, so take many."""
    block = min(1024, max(32, 1 << (channels - 1).bit_length()))
    return block, max(1, block // 256)


def _spans(bins: Bins, device: torch.device) -> Tensor:
    return torch.from_numpy(bins.spans).to(device, non_blocking=not bins.reused)


_kept_spans = lru_cache(maxsize=64)(_spans)


@lru_cache(maxsize=64)
def _tables(sides: tuple[int, ...], merges: bool, device: torch.device) -> tuple[Tensor, Tensor]:
    """The bins to read from the map, and those to merge from them."""
    direct, merged = [], []
    for level, finer in find_sources(lay_out(sides), merges)[::-1]:  # the slowest bins start first
        for row, column in product(range(level.rows), range(level.columns)):
            place = level.first_bin + row * level.columns + column
            if not finer:
                direct.append([place, row, level.rows, column, level.columns])
            else:
                fine = finer[0]  # the finest, so it is read from the map
                down, across = fine.rows // level.rows, fine.columns // level.columns
                first = fine.first_bin + row * down * fine.columns + column * across
                merged.append([place, first, fine.columns, down, across])
    return (
        torch.tensor(direct, dtype=torch.int32, device=device),
        torch.tensor(merged, dtype=torch.int32, device=device),
    )
