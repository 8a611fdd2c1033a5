"""What one forward pass shows about a network: which layers run, and on what grids."""

from dataclasses import dataclass
from typing import Any

from timm.layers import to_2tuple
from torch import Tensor, nn

from sppnet.geometry.grid import PIXELS, Grid


@dataclass(frozen=True, eq=False)
class Call:
    name: str
    layer: nn.Module
    given: Tensor
    returned: Tensor


def trace(module: nn.Module, pixels: Tensor) -> tuple[Any, list[Call]]:
    """The module's maps, and every call of a convolution, pooling or batch norm in order."""
    calls: list[Call] = []
    hooks = [
        layer.register_forward_hook(
            lambda layer, given, returned, name=name: calls.append(  # type: ignore[misc]
                Call(name, layer, given[0], returned)
            )
        )
        for name, layer in module.named_modules()
        if isinstance(layer, nn.Conv2d | nn.MaxPool2d | nn.AvgPool2d | nn.BatchNorm2d)
    ]
    try:
        return module(pixels), calls
    finally:
        for hook in hooks:
            hook.remove()


def grids_by_width(calls: list[Call], width: int) -> dict[int, Grid]:
    """The grid of each map width, set by the first layer that shrinks a map to it."""
    grids = {width: PIXELS}
    for call in calls:
        before, after = call.given.shape[-1], call.returned.shape[-1]
        if before in grids and after not in grids:
            kernel, stride, padding = (
                to_2tuple(getattr(call.layer, name))[1]
                for name in ("kernel_size", "stride", "padding")
            )
            # Layers in TensorFlow's style pad as they run, with the odd pixel at the end.
            padding = padding or max(0, (after - 1) * stride + kernel - before) // 2
            grids[after] = grids[before].after(kernel, stride, padding)
    return grids
