"""The Numba back end, for the CPU."""

import ctypes
import mmap
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sppnet.pooling.bins import Bins
from sppnet.pooling.cpu.backward import GRADIENT_TILE, backward_kernel
from sppnet.pooling.cpu.forward import forward_kernel
from sppnet.pooling.cpu.jobs import COST, plan_jobs
from sppnet.pooling.cpu.lanes import LANES
from sppnet.pooling.cpu.memory import converts_float16, memory_of
from sppnet.pooling.cpu.team import run_shares
from sppnet.pooling.levels import find_sources, lay_out
from sppnet.pooling.options import sum_dtype

_COST_PER_THREAD = 30_000  # vector operations that make it worth waking a thread
_LARGE = 2**25  # bytes: beyond the caches, and always fresh pages from the system


def supports(dtype: torch.dtype) -> bool:
    return dtype != torch.float16 or converts_float16()


def pool(maps: Tensor, bins: Bins, mode: str, pooled: Tensor, winners: Tensor) -> None:
    _, count, channels = pooled.shape
    is_max, tracks = mode == "max", mode == "max" and winners.numel() > 0
    order = bins.frames[:, 0].argsort(kind="stable")
    jobs = np.empty((len(order), COST + 1), np.int64)
    threads = torch.get_num_threads()
    used, cells, cost = plan_jobs(bins.frames, order, count, is_max and not tracks, threads, jobs)
    is_large = pooled.nbytes >= _LARGE
    if is_large:
        _ask_for_huge_pages(pooled, winners)
    arguments = (
        *(memory_of(maps), tuple(maps.shape), maps.stride()),
        *(bins.edges, _level_table(bins.sides, bins.nested), count, order, jobs[:used], cost),
        *(memory_of(pooled), memory_of(winners), is_large and channels % LANES == 0),
    )
    vectors = 2 * (LANES + count) + cells + (0 if is_max else min(cells, maps.shape[3]))
    _launch(forward_kernel(is_max, tracks), arguments, vectors, maps, cost)


def unpool(grad: Tensor, winners: Tensor, bins: Bins, mode: str, gradient: Tensor) -> None:
    windows, count, _ = grad.shape
    images, _, height, width = shape = tuple(gradient.shape)
    if gradient.nbytes >= _LARGE:
        _ask_for_huge_pages(gradient)
    order = bins.frames[:, 0].argsort(kind="stable")
    arguments = (
        *(memory_of(grad), memory_of(winners), shape, bins.frames, bins.edges),
        *(_level_table(bins.sides, False), count, order, memory_of(gradient)),
    )
    vectors = 2 * count + min(height * width, GRADIENT_TILE) + min(width, GRADIENT_TILE)
    cost = 2 * images * height * width + 16 * windows * count
    _launch(backward_kernel(mode == "max"), arguments, vectors, gradient, cost)


def _launch(kernel: Any, arguments: tuple, vectors: int, maps: Tensor, cost: int) -> None:
    """Run a kernel that needs `vectors` of scratch a thread, and `cost` for a block of channels."""
    blocks = -(-maps.shape[1] // LANES)
    shares = max(1, min(torch.get_num_threads(), cost * blocks // _COST_PER_THREAD))
    dtype = sum_dtype(maps.dtype)
    scratch = torch.empty(shares, vectors * LANES, dtype=dtype, device="cpu").numpy()  # aligned
    run_shares(lambda share: kernel(share, shares, scratch[share], *arguments), shares)


@lru_cache(maxsize=64)
def _level_table(sides: tuple[int, ...], nested: bool) -> np.ndarray:
    """Each level's fields, then the row of the level to merge it from, or -1."""
    pairs = find_sources(lay_out(sides), nested)
    levels = [level for level, _ in pairs]
    rows = [[*level, levels.index(source) if source else -1] for level, source in pairs]
    return np.array(rows, np.int64)


def _ask_for_huge_pages(*tensors: Tensor) -> None:
    """Faulting in a large output 4 KB at a time takes ten times as long as pooling into it."""
    if hasattr(mmap, "MADV_HUGEPAGE"):
        for tensor in tensors:
            skip = -tensor.data_ptr() % mmap.PAGESIZE
            start, size = tensor.data_ptr() + skip, max(0, tensor.nbytes - skip)
            advice = ctypes.c_void_p(start), ctypes.c_size_t(size), mmap.MADV_HUGEPAGE
            ctypes.CDLL(None).madvise(*advice)
