"""A backbone as plain float32 layers, which can be traced."""

import torch
from torch import Tensor, nn

from sppnet.nets import Backbone
from sppnet.nets.backbone import normalised


class Networks(nn.Module):
    """A `Backbone` on the CPU, with none of its fused operators."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.statistics = [(network.mean, network.std) for network in backbone.networks]
        self.members = nn.ModuleList(backbone._prepared(one)[0] for one in backbone.networks)

    def forward(self, blocks: Tensor) -> list[Tensor]:
        pairs = zip(self.members, self.statistics, strict=True)
        return [level for net, own in pairs for level in net(as_input(blocks, *own))]


def as_input(blocks: Tensor, mean: tuple[float, ...], std: tuple[float, ...]) -> Tensor:
    """A canvas that comes as (rows, side, columns, side, 3) blocks, as a network takes it.

    Blocks tell a trace that the strides divide the canvas, which keeps its size formulas short.
    """
    return normalised(blocks.flatten(2, 3).flatten(0, 1)[None], mean, std, torch.float32)


def example_blocks(rows: int, columns: int, *, side: int) -> Tensor:
    generator = torch.Generator().manual_seed(0)
    return 255 * torch.rand(rows, side, columns, side, 3, generator=generator)
