"""What is learnt: the fc layers, an SVM for each class, and the box regression."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sppnet.tasks.detect_spp.trunk import Narrowing
from sppnet.tasks.detect_spp.windows import BINS

_MEAN_NORM = 20.0  # the released code's, for which its penalties were chosen
_BIN_WIDTH = 64
_WIDTH = 256
_DROPOUT = 0.1
_CHANNEL_DROPOUT = 0.2


class FcLayers(nn.Module):
    """fc6 and fc7. fc6 is in two steps, and the first is shared by all the bins."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(_CHANNEL_DROPOUT)
        self.layers = nn.Sequential(
            nn.Linear(channels, _BIN_WIDTH),
            nn.GELU(),
            nn.Flatten(),
            *_hidden_layer(BINS * _BIN_WIDTH),
            *_hidden_layer(_WIDTH),
        )

    def forward(self, pooled: Tensor) -> Tensor:
        if self.training:  # whole channels, since a bin's neighbours would fill in for it
            pooled = pooled * self.dropout(torch.ones_like(pooled[:, :1]))
        return self.layers(pooled)


def _hidden_layer(inputs: int) -> list[nn.Module]:
    return [nn.Linear(inputs, _WIDTH), nn.LayerNorm(_WIDTH), nn.ReLU(), nn.Dropout(_DROPOUT)]


class Scaling(nn.Module):
    """Centres features, and gives them the mean length that the penalties assume."""

    mean: Tensor
    gain: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("gain", torch.ones(()))

    def fit(self, sample: Tensor) -> None:
        self.mean.copy_(sample.float().mean(0))
        self.gain.copy_(_MEAN_NORM / (sample - self.mean).norm(dim=1).mean().clamp_min(1e-3))

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean).mul_(self.gain)


class SppHeads(nn.Module):
    def __init__(self, channels: Sequence[int], classes: int, tuned: bool, regressed: bool) -> None:
        super().__init__()
        self.narrowing = Narrowing(channels)
        self.fc = FcLayers(self.narrowing.width) if tuned else None
        self.width = _WIDTH if tuned else BINS * self.narrowing.width
        self.scaling = Scaling(self.width)
        self.svms = nn.Linear(self.width, classes)
        self.regression = nn.Linear(self.width, 4 * classes) if regressed else None

    def features(self, pooled: Tensor) -> Tensor:
        """What the SVMs and the regression see, in float32, of (N, bins, C) pooled windows."""
        with precision_of(pooled):
            features = self.fc(pooled) if self.fc else pooled.flatten(1)
        return self.scaling(features)

    def moves(self, features: Tensor) -> Tensor:
        """(N, classes, 4)"""
        assert self.regression
        return self.regression(features).unflatten(1, (-1, 4))


def precision_of(pooled: Tensor) -> torch.autocast:
    return torch.autocast(pooled.device.type, torch.bfloat16, pooled.dtype == torch.bfloat16)
