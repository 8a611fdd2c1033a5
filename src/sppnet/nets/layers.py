"""Reading the maps of any layer of a network."""

import copy
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial

import torch
from timm.models._features import FeatureGetterNet
from torch import Tensor, nn

from sppnet.errors import InputError
from sppnet.geometry.grid import Grid
from sppnet.nets.backbone import Backbone, normalised
from sppnet.nets.dense import FullyConvolutional
from sppnet.nets.frozen import FrozenNet
from sppnet.nets.tracing import grids_by_width, trace


@dataclass(frozen=True)
class Layer:
    kind: str
    channels: int
    grid: Grid
    read: Callable[[Tensor], Tensor]  # normalised pixels to (N, C, H, W)


class Layers:
    """Those of a backbone's first network, in float32 and with nothing fused."""

    def __init__(self, backbone: Backbone) -> None:
        self._network, self._device = backbone.networks[0], backbone.device
        net = None
        if isinstance(backbone, FrozenNet):
            net = copy.deepcopy(backbone.source).to(self._device)
        trunk = net.trunk if net else self._network.build().to(self._device)
        strides = [net.stride] if net else trunk.feature_info.reduction()  # type: ignore[union-attr, operator]
        stride = max(strides)
        self.multiple = 1 if net else stride  # of the sides that it takes
        self.side = net.design.side if net else 2 * stride  # the least that it takes
        self.named = _trunk_layers(trunk, self.side, self.side + stride, self._device)
        if isinstance(trunk, FeatureGetterNet):  # a transformer's blocks give tokens, not maps
            patches = next(iter(self.named.values()))
            for place in range(len(strides)):
                read = partial(lambda place, pixels: trunk(pixels)[place], place)
                self.named[f"maps.{place}"] = replace(patches, kind="Block", read=read)
        self.top = list(self.named)[-1]
        if net and len(net.levels) == 1:
            self.named |= _head_layers(FullyConvolutional(net))

    def __getitem__(self, name: str | None) -> Layer:
        if name is not None and name not in self.named:
            raise InputError(f"layer {name!r}: no such layer; `sppnet features --list` names them")
        return self.named[name or self.top]

    @torch.no_grad()
    def maps(self, name: str | None, pixels: Tensor) -> Tensor:
        """(C, rows, columns) for (H, W, 3) bytes."""
        statistics = self._network.mean, self._network.std
        given = normalised(pixels[None].to(self._device), *statistics, torch.float32)
        return self[name].read(given)[0].cpu()


class _ReachedError(Exception):
    """Carries a layer's output, so that the layers after it don't run."""


def _read(trunk: nn.Module, layer: nn.Module, channels_last: bool, pixels: Tensor) -> Tensor:
    found = []

    def stop(_: nn.Module, __: object, output: Tensor) -> None:
        found.append(output)
        raise _ReachedError

    with layer.register_forward_hook(stop), suppress(_ReachedError):
        trunk(pixels)
    return found[0].permute(0, 3, 1, 2) if channels_last else found[0]


@torch.no_grad()
def _trunk_layers(
    trunk: nn.Module, side: int, wider: int, device: torch.device
) -> dict[str, Layer]:
    """The layers whose output widens with the image, in the order that they finish."""
    shapes: dict[nn.Module, dict[int, torch.Size]] = {}
    names = {layer: name.removeprefix("model.") for name, layer in trunk.named_modules()}

    def note(width: int, layer: nn.Module, _: object, output: object) -> None:
        if isinstance(output, Tensor) and output.dim() == 4 and layer is not trunk:
            shapes.setdefault(layer, {}).setdefault(width, output.shape)

    for width in side, wider:
        with ExitStack() as hooks:
            for layer in names:
                hooks.enter_context(layer.register_forward_hook(partial(note, width)))
            calls = trace(trunk, torch.zeros(1, 3, side, width, device=device))[1]
    grids, layers = grids_by_width(calls, wider), {}
    for layer, shape in shapes.items():
        grown = [axis for axis in range(4) if shape[side][axis] != shape[wider][axis]]
        if grown in ([2], [3]) and (grid := grids.get(shape[wider][grown[0]])):
            last = grown == [2]
            read = partial(_read, trunk, layer, last)
            layers[names[layer]] = Layer(
                type(layer).__name__, shape[side][3 if last else 1], grid, read
            )
    return layers


def _head_layers(dense: FullyConvolutional) -> dict[str, Layer]:
    """A fixed-size head slides over the maps, so its layers give maps too."""
    net = dense.net

    def read(head: nn.Module, pixels: Tensor) -> Tensor:
        return dense.slide(head, dense.pooled(net.trunk(pixels)))

    layers, channels = {}, 0
    if isinstance(net.head, nn.Sequential):
        for place, layer in enumerate(net.head[:-1]):
            channels = getattr(layer, "out_features", channels)
            so_far = partial(read, net.head[: place + 1])
            layers[f"head.{place}"] = Layer(type(layer).__name__, channels, dense.grid, so_far)
    return layers | {"logits": Layer("Linear", net.design.classes, dense.grid, dense)}
