"""Making a frozen network quicker without changing what it computes."""

import platform
from itertools import pairwise
from typing import Any

import torch
from timm import layers
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights

from sppnet.nets.tracing import Call

_ONEDNN = torch.ops.mkldnn  # the operators that torch.compile would call, without its wait


@torch.no_grad()
def fold_norms(module: nn.Module, calls: list[Call]) -> None:
    """Move each batch norm into the convolution that feeds it, saving a pass over the map."""
    for first, second in pairwise(calls):
        conv, norm = first.layer, second.layer
        siblings = first.name.rpartition(".")[0] == second.name.rpartition(".")[0]
        direct = siblings and first.returned is second.given
        if direct and type(conv) is nn.Conv2d and isinstance(norm, nn.BatchNorm2d):
            assert norm.running_mean is not None and norm.running_var is not None
            statistics = norm.running_mean, norm.running_var, norm.eps
            conv.weight, conv.bias = fuse_conv_bn_weights(
                conv.weight, conv.bias, *statistics, norm.weight, norm.bias
            )
            # timm keeps the activation inside the norm.
            module.set_submodule(second.name, getattr(norm, "act", nn.Identity()))


def fuse_mlps(module: nn.Module) -> None:
    """On x86 CPUs, lay out MLPs' weights once, and apply GELU as each product is written."""
    on_x86 = platform.machine().lower() in ("x86_64", "amd64")
    if not (on_x86 and torch.backends.mkldnn.is_available() and next(module.parameters()).is_cpu):
        return
    for mlp in list(module.modules()):
        plain = type(mlp) is layers.Mlp and type(mlp.fc1) is type(mlp.fc2) is nn.Linear
        if plain and isinstance(mlp.act, layers.GELU | nn.GELU):
            mlp.fc1, mlp.act = _PackedLinear(mlp.fc1, "gelu"), nn.Identity()
            mlp.fc2 = _PackedLinear(mlp.fc2, "none")


class _PackedLinear(nn.Module):
    def __init__(self, linear: Any, activation: str) -> None:
        super().__init__()
        self.packed = _ONEDNN._reorder_linear_weight(linear.weight, None)
        self.bias, self.activation = linear.bias, activation

    def forward(self, rows: Tensor) -> Tensor:
        return _ONEDNN._linear_pointwise(rows, self.packed, self.bias, self.activation, [], "none")
