"""The networks of the two papers, as a table."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from sppnet.nets.response_norm import ResponseNorm

_PIXEL_SPREAD = 64  # of photographs, from 0 to 255


@dataclass(frozen=True)
class Conv:
    """A convolution and its ReLU."""

    filters: int
    kernel: int
    stride: int = 1
    padding: int = 0


@dataclass(frozen=True)
class Pool:
    kernel: int
    stride: int
    ceil: bool = False


@dataclass(frozen=True)
class Norm:
    pass


@dataclass(frozen=True)
class Plan:
    layers: tuple[Conv | Pool | Norm, ...]  # all but the last pooling, which belongs to the head
    side: int = 224  # of a training crop
    bins: int = 6  # along a side, after the fixed-size head's pooling
    hidden: tuple[int, int] = (4096, 4096)
    mean: float = 128  # of pixels that run from 0 to 255
    std: float = 1


def _same(*filters: int) -> tuple[Conv, ...]:
    return tuple(Conv(count, 3, padding=1) for count in filters)


# SPP-net's paper gives no paddings: these are the ones that give its map sizes.
_ZF = Conv(96, 7, 2, 1), Norm(), Pool(3, 2, True), Conv(256, 5, 2, 1), Norm(), Pool(3, 2, True)
_CONVNET = Conv(96, 11, 4, 2), Norm(), Conv(256, 5, 1, 2), Norm(), Pool(3, 2)
_OVERFEAT = Conv(96, 7, 2), Pool(3, 3), Norm(), Conv(256, 5, 1, 2), Pool(2, 2)
_FAST = Conv(96, 11, 4), Pool(2, 2), Conv(256, 5), Pool(2, 2)
_ACCURATE = Conv(96, 7, 2), Pool(3, 3), Conv(256, 7), Pool(2, 2)
_PIXELS = 118.380948, 61.896913

PLANS = {
    "zf5": Plan((*_ZF, *_same(384, 384, 256))),
    "convnet5": Plan((*_CONVNET, *_same(384), Pool(3, 2), *_same(384, 256))),
    "overfeat5": Plan((*_OVERFEAT, *_same(512, 512, 512))),
    "overfeat7": Plan((*_OVERFEAT, *_same(512, 512, 512, 512, 512))),
    "overfeat-fast": Plan((*_FAST, *_same(512, 1024, 1024)), 231, 6, (3072, 4096), *_PIXELS),
    "overfeat-accurate": Plan(
        (*_ACCURATE, *_same(512, 512, 1024, 1024)), 221, 5, (4096, 4096), *_PIXELS
    ),
}


def narrowed(count: int, width: float) -> int:
    return max(8, round(count * width / 8) * 8)


def paper_trunk(plan: Plan, width: float) -> nn.Sequential:
    """The layers are named conv1, relu1, norm1, pool1, conv2 and so on."""
    trunk, channels, number = nn.Sequential(), 3, 0
    for layer in plan.layers:
        match layer:
            case Conv(filters, kernel, stride, padding):
                given, channels, number = channels, narrowed(filters, width), number + 1
                trunk.add_module(
                    f"conv{number}", nn.Conv2d(given, channels, kernel, stride, padding)
                )
                trunk.add_module(f"relu{number}", nn.ReLU())
            case Pool(kernel, stride, ceil):
                trunk.add_module(f"pool{number}", nn.MaxPool2d(kernel, stride, ceil_mode=ceil))
            case Norm():
                trunk.add_module(f"norm{number}", ResponseNorm())
    return trunk


def fully_connected(inputs: int, hidden: tuple[int, ...], classes: int) -> nn.Sequential:
    head = nn.Sequential()
    for outputs in hidden:
        head.extend([nn.Linear(inputs, outputs), nn.ReLU(), nn.Dropout(0.5)])
        inputs = outputs
    return head.append(nn.Linear(inputs, classes))


@torch.no_grad()
def initialise(net: nn.Module, plan: Plan) -> None:
    """Random weights with which the signal keeps its strength at any width.

    The papers draw every weight from N(0, 0.01), with which it dies out in a narrowed network.
    These are He's, shrunk so that the layers share the work of bringing pixels to unit scale.
    """
    layers = [layer for layer in net.modules() if isinstance(layer, nn.Conv2d | nn.Linear)]
    shrink = (plan.std / _PIXEL_SPREAD) ** (1 / (len(layers) - 1))
    for layer in layers:
        spread = 0.01 if layer is layers[-1] else shrink * (2 / layer.weight[0].numel()) ** 0.5
        layer.weight.normal_(std=spread)
        layer.bias.zero_()  # type: ignore[union-attr]
    first = layers[0].weight  # photographs are mostly flat colour, which would drown the edges
    first.sub_(first.mean((2, 3), keepdim=True), alpha=0.9)
    for layer in layers[1:]:
        centre(layer.weight)


def centre(filters: Tensor) -> None:
    """Make each sum to zero, so that it ignores what all rectified inputs have in common."""
    filters.sub_(filters.mean(tuple(range(1, filters.dim())), keepdim=True))
