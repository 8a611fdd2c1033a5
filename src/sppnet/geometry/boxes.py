"""Arithmetic on half-open x0, y0, x1, y1 boxes. Leading dimensions broadcast."""

import torch
from torch import Tensor

_TINY = 1e-9


def centres(boxes: Tensor) -> Tensor:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def sizes(boxes: Tensor) -> Tensor:
    return boxes[..., 2:] - boxes[..., :2]


def around(centre: Tensor, size: Tensor) -> Tensor:
    half = size / 2
    return torch.cat([centre - half, centre + half], -1)


def iou(a: Tensor, b: Tensor) -> Tensor:
    shared, union = _shared_and_union(a, b)
    return shared / union


def iou_and_giou(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """IoU, and generalised IoU, which still has a gradient where the boxes are apart."""
    shared, union = _shared_and_union(a, b)
    hull = _area(torch.maximum(a[..., 2:], b[..., 2:]) - torch.minimum(a[..., :2], b[..., :2]))
    overlap = shared / union
    return overlap, overlap - 1 + union / (hull + _TINY)


def _shared_and_union(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    shared = _area(torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2]))
    return shared, _area(sizes(a)) + _area(sizes(b)) - shared + _TINY


def _area(size: Tensor) -> Tensor:
    width, height = size.clamp_min(0).unbind(-1)
    return width * height
