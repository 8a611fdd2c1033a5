"""R-CNN's box regression: a ridge fit from a window's features to the move onto its object."""

import torch
from torch import Tensor

from sppnet.geometry.boxes import around, centres, sizes

_MOST_GROWTH = 2.0  # as a logarithm; no window that is trained on needs as much
_ROUNDS = 40
_TINY = 1e-30


def moves(windows: Tensor, objects: Tensor) -> Tensor:
    """The shift of the centre, in window sizes, and the logarithm of the growth: (..., 4)."""
    size = sizes(windows)
    shift = (centres(objects) - centres(windows)) / size
    return torch.cat([shift, (sizes(objects) / size).log()], -1)


def moved(windows: Tensor, by: Tensor) -> Tensor:
    size, growth = sizes(windows), by[..., 2:].clamp(-_MOST_GROWTH, _MOST_GROWTH).exp()
    return around(centres(windows) + by[..., :2] * size, size * growth)


def fit_moves(features: list[Tensor], targets: list[Tensor], penalty: float) -> Tensor:
    """(classes, D, 4) ridge weights from each class's (N, D) features and (N, 4) targets.

    A class's weights are a part of its own plus a part that all classes share, so that a rare one
    borrows from the rest. Conjugate gradients need no D x D matrix, and the products are taken in
    the features' dtype.
    """

    def back(errors: list[Tensor]) -> Tensor:
        pairs = zip(features, errors, strict=True)
        each = torch.stack([(error.to(rows).T @ rows).T.float() for rows, error in pairs])
        return torch.cat([each, each.sum(0, keepdim=True)])

    residual = back(targets)
    parts, direction = torch.zeros_like(residual), residual
    length = residual.square().sum((0, 1))
    for _ in range(_ROUNDS):
        pairs = zip(features, direction[:-1] + direction[-1], strict=True)
        image = penalty * direction + back([rows @ weights.to(rows) for rows, weights in pairs])
        step = length / (direction * image).sum((0, 1)).clamp_min(_TINY)
        parts, residual = parts + step * direction, residual - step * image
        length, previous = residual.square().sum((0, 1)), length
        direction = residual + length / previous.clamp_min(_TINY) * direction
    return parts[:-1] + parts[-1]
