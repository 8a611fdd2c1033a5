"""Local response normalisation within each channel, over 3x3 cells."""

from typing import Any

import torch
from torch import Tensor, nn

_ALPHA = 5e-5


class ResponseNorm(nn.Module):
    """maps * (1 + 5e-5 * mean(maps ** 2)) ** -0.75, with zeros beyond the border.

    Written as that formula, it takes more than half of a narrow network's training step.
    """

    def forward(self, maps: Tensor) -> Tensor:
        return _Normalise.apply(maps) if maps.requires_grad else maps * _factors(maps)[1]


class _Normalise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor) -> Tensor:
        root, factor = _factors(maps)
        ctx.save_for_backward(maps, root, factor)
        return maps * factor

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        maps, root, factor = ctx.saved_tensors
        direct = gradient * factor
        through_neighbours = _means((direct * maps).mul_(root).mul_(root), -1.5 * _ALPHA, 0)
        return direct.addcmul_(maps, through_neighbours)


def _factors(maps: Tensor) -> tuple[Tensor, Tensor]:
    """The bracket to the powers -0.5 and -0.75. Roots are several times quicker than `pow`."""
    root = _means(maps * maps, _ALPHA, 1).rsqrt_()
    return root, root.sqrt().mul_(root)


def _means(maps: Tensor, times: float, plus: float) -> Tensor:
    channels = maps.shape[1]
    weight, bias = maps.new_full((channels, 1, 3, 3), times / 9), maps.new_full((channels,), plus)
    return nn.functional.conv2d(maps, weight, bias, padding=1, groups=channels)
