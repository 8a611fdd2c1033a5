"""Pooling from standard tensor operations alone, for ONNX export with dynamic sizes."""

import torch
from torch import Tensor

from sppnet.pooling import plain, rules
from sppnet.pooling.levels import list_strips
from sppnet.pooling.options import check_tensors


def pool(
    maps: Tensor,
    windows: Tensor | None,
    index: Tensor | None,
    sides: list[int],
    mode: str,
    rule: str,
) -> Tensor:
    check_tensors(maps, windows, index)
    images, _, height, width = maps.shape
    axis, i, n = torch.tensor(list_strips(sides), device=maps.device).unbind(1)
    size = torch.where(axis == 1, torch.full_like(axis, height), torch.full_like(axis, width))
    if windows is None:
        index = torch.arange(images, device=maps.device)
        strips = rules.map_strip(size.double() if mode == "area" else size, i, n, mode, rule)
        edges = torch.stack(strips, dim=-1).expand(images, -1, -1)
    else:
        start = windows.index_select(1, axis).double().clamp(min=0)
        stop = torch.minimum(windows.index_select(1, axis + 2).double(), size)
        if mode == "area":
            edges = torch.stack(rules.exact(start, stop, i, n), dim=-1)
        else:
            first = start.floor().long()
            strips = rules.adaptive(stop.ceil().long() - first, i, n)
            edges = first[..., None] + torch.stack(strips, dim=-1)
        if index is None:
            index = axis.new_zeros(windows.shape[0])
    return plain.reduce(maps, index.long(), edges.double(), sides, mode)[0]
