"""Small layers that the heads share. Maps are (N, H, W, C) here, so that most are products."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from sppnet.features.patches import POSES

_PRIOR_LOGIT = -4.0  # nearly every window is background


class Projection(nn.Module):
    """Standardises a backbone's map and narrows it. In training it drops whole channels."""

    mean: Tensor
    gain: Tensor

    def __init__(self, channels: int, width: int, dropout: float) -> None:
        super().__init__()
        self.linear = nn.Linear(channels, width)
        self.dropout = nn.Dropout(dropout)
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("gain", torch.ones(channels))

    def calibrate(self, maps: Iterable[Tensor]) -> None:
        """Take the statistics from some (1, C, H, W) maps."""
        cells = [level[0].permute(1, 2, 0).flatten(0, 1) for level in maps]
        sample = torch.cat([some[:: 1 + len(some) // 128] for some in cells]).float()
        variance, mean = torch.var_mean(sample, 0, correction=0)
        self.mean.copy_(mean)
        self.gain.copy_((variance + 0.01 * variance.mean() + 1e-8).rsqrt())

    def forward(self, cells: Tensor) -> Tensor:
        # Scaling the weights gives what scaling the much larger map would.
        weight = self.linear.weight * self.dropout(self.gain)
        return nn.functional.linear(cells, weight, self.linear.bias - (weight * self.mean).sum(1))


class Classifier(nn.Module):
    """Class logits, with a correction of its own for each pose of the image.

    A mirrored left hand is a right hand. With the corrections, turned views teach what they can
    about shape, and nothing forces a class to look the same in them.
    """

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.shared = nn.Parameter(torch.zeros(1, width + 1, classes))  # the last row is the bias
        self.by_pose = nn.Parameter(torch.zeros(POSES, width + 1, classes))

    def forward(self, features: Tensor, poses: Tensor) -> Tensor:
        """(N, K, width) and (N,) to (N, K, classes)."""
        weight = self.shared + self.by_pose[poses]
        return (features @ weight[:, :-1]).float() + (weight[:, -1:] + _PRIOR_LOGIT)


class Output(nn.Linear):
    """A last layer, which starts by answering zero."""

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)


def split_cells(cells: Tensor) -> Tensor:
    """(N, H, W, 4 C) to (N, 2 H, 2 W, C)."""
    n, h, w, _ = cells.shape
    return cells.view(n, h, w, 2, -1).transpose(2, 3).reshape(n, 2 * h, 2 * w, -1)


def join_cells(cells: Tensor) -> Tensor:
    """(N, 2 H, 2 W, C) to (N, H, W, 4 C)."""
    n, h, w, _ = cells.shape
    return cells.view(n, h // 2, 2, w // 2, -1).transpose(2, 3).reshape(n, h // 2, w // 2, -1)
