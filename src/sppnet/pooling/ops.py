"""The torch operators `sppnet::pool` and `sppnet::unpool`, which is its gradient.

Windows are checked inside the operator, so that compiled graphs are as safe as eager calls.
They are registered by hand because `torch.library.custom_op` imports the whole of Dynamo on its
first call, which takes more than a second.
"""

from functools import cache, lru_cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sppnet.pooling.bins import Bins, map_bins, window_bins
from sppnet.pooling.levels import count_bins, level_sides, pair_up
from sppnet.pooling.options import (
    MAX_CELLS,
    check_options,
    check_tensors,
    check_windows,
    refuse_tangent,
)
from sppnet.pooling.windows import clip_windows

_library = torch.library.Library("sppnet", "DEF")
_BINS = "Tensor? windows, Tensor? index, int[] sides, str mode, str rule"
_SCHEMAS = (
    # With `track`, max pooling also returns the winners: the cell, y * W + x, of each value.
    f"pool(Tensor maps, {_BINS}, bool track) -> (Tensor, Tensor)",
    f"unpool(Tensor grad, Tensor winners, SymInt[] shape, {_BINS}) -> Tensor",
    # Checks windows against maps of different heights and widths, and returns a copy of `index`.
    "checked_index(Tensor windows, Tensor index, SymInt[] sizes) -> Tensor",
)
for _schema in _SCHEMAS:
    # A CUDA graph cannot record the look that the host takes at the windows.
    _library.define(_schema, tags=(torch.Tag.pt2_compliant_tag, torch.Tag.cudagraph_unsafe))
pool = torch.ops.sppnet.pool.default
unpool = torch.ops.sppnet.unpool.default
checked_index = torch.ops.sppnet.checked_index.default


@cache
def backend_for(device: torch.device, dtype: torch.dtype) -> Any:
    """The module whose `pool` and `unpool` serve such maps."""
    if device.type == "cuda" and find_spec("triton"):
        return import_module("sppnet.pooling.cuda")
    if device.type == "cpu" and (cpu := import_module("sppnet.pooling.cpu")).supports(dtype):
        return cpu
    return import_module("sppnet.pooling.plain")


@lru_cache(maxsize=64)
def _checked_sides(sides: tuple[int, ...], mode: str, rule: str) -> tuple[int, ...]:
    """A saved graph calls the operators without passing through the public functions."""
    check_options(mode, rule)
    return tuple(level_sides(pair_up(sides)))


def _bins(
    shape: tuple[int, ...],
    windows: Tensor | None,
    index: Tensor | None,
    sides: list[int],
    mode: str,
    rule: str,
) -> Bins:
    checked = _checked_sides(tuple(sides), mode, rule)
    if shape[2] * shape[3] > MAX_CELLS:
        raise ValueError(f"a {shape[2]}x{shape[3]} map is over the limit of {MAX_CELLS} cells")
    if windows is None:
        return map_bins(shape, checked, mode, rule)
    return window_bins(shape, windows, index, checked, mode)


def _new_pooled(
    maps: Tensor,
    windows: Tensor | None,
    index: Tensor | None,
    sides: list[int],
    mode: str,
    rule: str,
    track: bool,
) -> tuple[Tensor, Tensor]:
    check_tensors(maps, windows, index)
    shape = ((maps if windows is None else windows).shape[0], count_bins(sides), maps.shape[1])
    return maps.new_empty(shape), maps.new_empty(
        shape if track and mode == "max" else 0, dtype=torch.int32
    )


def _pool(maps: Tensor, *arguments: Any) -> tuple[Tensor, Tensor]:
    windows, index, sides, mode, rule, _ = arguments
    pooled, winners = _new_pooled(maps, *arguments)
    bins = _bins(maps.shape, windows, index, sides, mode, rule)
    if pooled.numel():
        backend_for(maps.device, maps.dtype).pool(maps, bins, pooled, winners)
    return pooled, winners


def _new_gradient(grad: Tensor, winners: Tensor, shape: list[int], *_: Any) -> Tensor:
    return torch.empty(
        shape, dtype=grad.dtype, device=grad.device, memory_format=torch.channels_last
    )


def _unpool(grad: Tensor, winners: Tensor, shape: list[int], *arguments: Any) -> Tensor:
    gradient = _new_gradient(grad, winners, shape)
    check_tensors(gradient, *arguments[:2])
    bins = _bins(tuple(shape), *arguments)
    expected = (len(bins.spans), count_bins(bins.sides), shape[1])
    if grad.shape != expected or (bins.mode == "max" and winners.shape != expected):
        raise ValueError(f"grad, and the winners of max pooling, must have shape {expected}")
    if not grad.numel():
        return gradient.zero_()
    backend = backend_for(grad.device, grad.dtype)
    backend.unpool(grad.contiguous(), winners.contiguous(), bins, gradient)
    return gradient


def _checked_index(windows: Tensor, index: Tensor, sizes: list[int]) -> Tensor:
    check_windows(windows, index, len(sizes) // 2)
    clip_windows(windows, index, np.array(sizes, np.int64).reshape(-1, 2), outward=False)
    return index.clone()


def _save_pool(ctx: Any, inputs: tuple, output: tuple[Tensor, Tensor]) -> None:
    maps, windows, index, *ctx.options, _ = inputs
    ctx.shape = maps.shape
    ctx.save_for_backward(output[1], windows, index)
    ctx.set_materialize_grads(False)  # or autograd would make zeros for the winners


def _pool_backward(ctx: Any, grad: Tensor | None, _: None) -> tuple:
    winners, windows, index = ctx.saved_tensors
    if grad is not None:
        refuse_tangent(grad)
        grad = unpool(grad, winners, ctx.shape, windows, index, *ctx.options)
    return grad, *[None] * 6


def _save_unpool(ctx: Any, inputs: tuple, output: Tensor) -> None:
    _, winners, _, windows, index, *ctx.options = inputs
    ctx.save_for_backward(winners, windows, index)


def _unpool_backward(ctx: Any, maps: Tensor) -> tuple:
    """Unpooling is linear, and its transpose is pooling with the same winners."""
    winners, windows, index = ctx.saved_tensors
    if ctx.options[1] != "max":
        return pool(maps, windows, index, *ctx.options, False)[0], *[None] * 7
    if index is None:
        index = torch.arange(len(maps), device=maps.device)
    channels = torch.arange(maps.shape[1], device=maps.device)
    return maps.flatten(2)[index.long()[:, None, None], channels, winners], *[None] * 7


for _operator, _real, _fake in (
    (pool, _pool, _new_pooled),
    (unpool, _unpool, _new_gradient),
    (checked_index, _checked_index, lambda windows, index, sizes: torch.empty_like(index)),
):
    _library.impl(_operator, _real, "CompositeExplicitAutograd")
    torch.library.register_fake(_operator, _fake, lib=_library)
torch.library.register_autograd(pool, _pool_backward, setup_context=_save_pool, lib=_library)
torch.library.register_autograd(unpool, _unpool_backward, setup_context=_save_unpool, lib=_library)
