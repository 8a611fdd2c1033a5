"""A linear head on pooled bins."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


def unit_bins(pooled: Tensor, mean: Tensor, spread: Tensor, widths: Sequence[int]) -> Tensor:
    """(K, bins, C) standardised, then of unit length in each bin of each map, as (K, bins * C).

    `widths` are the channels of the maps that lie side by side in C.
    """
    maps = ((pooled - mean) / spread).split(list(widths), 2)
    return torch.cat([nn.functional.normalize(one, dim=2) for one in maps], 2).flatten(1)


class LinearHead(nn.Module):
    weight: Tensor  # (classes, bins * C)
    bias: Tensor
    mean: Tensor  # (bins, C)
    spread: Tensor

    def __init__(self, widths: Sequence[int], **tensors: Tensor) -> None:
        super().__init__()
        self.widths = widths
        for name in "weight", "bias", "mean", "spread":
            self.register_buffer(name, tensors[name])

    def forward(self, pooled: Tensor) -> Tensor:
        features = unit_bins(pooled, self.mean, self.spread, self.widths)
        return nn.functional.linear(features, self.weight, self.bias)
