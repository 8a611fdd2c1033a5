"""A whole classification network made ready to predict."""

import copy

import torch
from torch import Tensor, nn

from sppnet.nets.backbone import Backbone, Level
from sppnet.nets.convnet import ConvNet
from sppnet.nets.fusing import fold_norms
from sppnet.nets.pretrained import Network
from sppnet.nets.tracing import trace


class FrozenNet(Backbone):
    """A backbone with one level, the top of a network's trunk, that also keeps the head."""

    def __init__(self, source: ConvNet, device: torch.device) -> None:
        self.source = source.cpu().eval().requires_grad_(False)  # in full precision, for saving
        self.net = copy.deepcopy(source)  # on the device, in `self.dtype`
        design = source.design
        trunk = Network(
            design.architecture,
            design.architecture,
            design.mean,
            design.std,
            source.trunk.state_dict(),
        )
        super().__init__([trunk], device)
        self.net.head.to(device, self.dtype)

    def _prepared(self, network: Network) -> tuple[nn.Module, list[Level]]:
        side = self.net.design.side
        fold_norms(self.net.trunk, trace(self.net.trunk, torch.zeros(1, 3, side, side))[1])
        return _Listed(self.net.trunk), [Level(self.net.channels, self.net.grid)]


class _Listed(nn.Module):
    def __init__(self, trunk: nn.Module) -> None:
        super().__init__()
        self.trunk = trunk

    def forward(self, pixels: Tensor) -> list[Tensor]:
        return [self.trunk(pixels)]
