"""The Numba back end, for the CPU."""

import ctypes
import mmap
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sppnet.pooling.bins import IMAGE, Bins
from sppnet.pooling.cpu.backward import GRADIENT_TILE, backward_kernel
from sppnet.pooling.cpu.forward import forward_kernel
from sppnet.pooling.cpu.jobs import COST, plan_jobs
from sppnet.pooling.cpu.lanes import LANES
from sppnet.pooling.cpu.memory import converts_float16, memory_of
from sppnet.pooling.cpu.patches import average_share, count_vectors, find_patches
from sppnet.pooling.cpu.strips import find_edges
from sppnet.pooling.cpu.team import run_shares
from sppnet.pooling.cpu.tiles import STAGING
from sppnet.pooling.levels import count_bins, find_sources, lay_out
from sppnet.pooling.options import sum_dtype

_COST_PER_THREAD = 10_000  # vector operations that make it worth waking a thread
_BEYOND_CACHE = 2**25  # bytes
_WORTH_HUGE_PAGES = 2**22  # bytes


def supports(dtype: torch.dtype) -> bool:
    return dtype != torch.float16 or converts_float16()


class _Plan(NamedTuple):
    edges: np.ndarray
    levels: np.ndarray
    bins: int
    order: np.ndarray
    jobs: np.ndarray
    cost: int


def pool(maps: Tensor, bins: Bins, pooled: Tensor, winners: Tensor) -> None:
    images, channels, height, width = shape = tuple(maps.shape)
    source = memory_of(maps), shape, maps.stride()
    _ask_for_huge_pages(pooled)
    if bins.reused and bins.mode == "avg" and (patches := find_patches(bins, maps.stride())):
        cost = images * (height * width + 16 * len(patches.ranges))
        vectors = count_vectors(patches, width)
        return _launch(average_share, (*source, patches, memory_of(pooled)), vectors, maps, cost)
    is_max, tracks = bins.mode == "max", winners.numel() > 0
    plan, cells = (_kept_plan if bins.reused else _plan)(bins, torch.get_num_threads())
    aligned = channels % LANES == 0 and pooled.data_ptr() % 64 == winners.data_ptr() % 64 == 0
    stream = aligned and pooled.nbytes >= _BEYOND_CACHE
    _ask_for_huge_pages(winners)
    outputs = memory_of(pooled), memory_of(winners), stream
    arguments = *source, *plan, *outputs
    line = 0 if is_max else min(cells, width)
    vectors = STAGING + (plan.bins + cells + line) * (1 + tracks)
    _launch(forward_kernel(is_max, tracks), arguments, vectors, maps, plan.cost)


def unpool(grad: Tensor, winners: Tensor, bins: Bins, gradient: Tensor) -> None:
    windows, count, _ = grad.shape
    images, _, height, width = shape = tuple(gradient.shape)
    _ask_for_huge_pages(gradient)
    arguments = (
        *(memory_of(grad), memory_of(winners), shape, bins.spans, find_edges(bins)),
        *(_level_table(bins.sides, False), count, _by_image(bins), memory_of(gradient)),
    )
    vectors = count + min(height * width, GRADIENT_TILE) + min(width, GRADIENT_TILE)
    cost = 2 * images * height * width + 16 * windows * count
    _launch(backward_kernel(bins.mode == "max"), arguments, vectors, gradient, cost)


def _by_image(bins: Bins) -> np.ndarray:
    return bins.spans[:, IMAGE].argsort(kind="stable")


def _plan(bins: Bins, threads: int) -> tuple[_Plan, int]:
    """What the forward kernel is to do, and how many cells of scratch memory that takes."""
    order, count = _by_image(bins), count_bins(bins.sides)
    jobs = np.empty((len(order), COST + 1), np.int64)
    used, cells, cost = plan_jobs(bins.spans, order, count, bins.mode == "max", threads, jobs)
    levels = _level_table(bins.sides, bins.nested)
    return _Plan(find_edges(bins), levels, count, order, jobs[:used], cost), cells


_kept_plan = lru_cache(maxsize=64)(_plan)


def _launch(kernel: Any, arguments: tuple, vectors: int, maps: Tensor, cost: int) -> None:
    """Run a kernel that needs `vectors` of scratch a thread, and `cost` for a block of channels."""
    blocks = -(-maps.shape[1] // LANES)
    shares = max(1, min(torch.get_num_threads(), cost * blocks // _COST_PER_THREAD))
    dtype = sum_dtype(maps.dtype)
    scratch = torch.empty(shares, vectors * LANES, dtype=dtype, device="cpu")  # 64-byte aligned
    _ask_for_huge_pages(scratch)
    run_shares(kernel, shares, (scratch.numpy(), *arguments))


@lru_cache(maxsize=64)
def _level_table(sides: tuple[int, ...], nested: bool) -> np.ndarray:
    """Each level's fields, then the row of the level to merge it from, or -1."""
    pairs = find_sources(lay_out(sides), nested)
    levels = [level for level, _ in pairs]
    rows = [[*level, levels.index(finer[-1]) if finer else -1] for level, finer in pairs]
    return np.array(rows, np.int64)


def _ask_for_huge_pages(tensor: Tensor) -> None:
    """Faulting in a large output 4 KB at a time takes ten times as long as pooling into it."""
    if tensor.nbytes >= _WORTH_HUGE_PAGES and hasattr(mmap, "MADV_HUGEPAGE"):
        skip = -tensor.data_ptr() % mmap.PAGESIZE
        start, size = ctypes.c_void_p(tensor.data_ptr() + skip), tensor.nbytes - skip
        ctypes.CDLL(None).madvise(start, ctypes.c_size_t(size), mmap.MADV_HUGEPAGE)
