"""Pooling from standard tensor operations alone, for ONNX export with dynamic sizes."""

import torch
from torch import Tensor

from sppnet.pooling import plain
from sppnet.pooling.options import check_tensors
from sppnet.pooling.rules import rule_for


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
    one = torch.ones(1, dtype=torch.float64, device=maps.device)
    corner = torch.cat([one * width, one * height])
    if windows is None:
        index = torch.arange(images, device=maps.device)
        boxes = torch.cat([corner * 0, corner]).expand(images, 4)
    else:
        start, stop = windows[:, :2].double().clamp(min=0), windows[:, 2:].double().minimum(corner)
        boxes = torch.cat([start, stop] if mode == "area" else [start.floor(), stop.ceil()], dim=1)
        if index is None:
            index = torch.zeros_like(boxes[:, 0], dtype=torch.int64)
    edges = plain.cut(boxes, sides, rule_for(mode, rule))
    return plain.reduce(maps, index.long(), edges, sides, mode)[0]
