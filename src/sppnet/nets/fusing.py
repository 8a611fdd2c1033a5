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
_HIDDEN_VALUES = 2**22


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
    for name, mlp in list(module.named_modules()):
        plain = type(mlp) is layers.Mlp and type(mlp.fc1) is type(mlp.fc2) is nn.Linear
        if plain and isinstance(mlp.act, layers.GELU | nn.GELU) and type(mlp.norm) is nn.Identity:
            module.set_submodule(name, _PackedMlp(mlp.fc1, mlp.fc2))


class _PackedMlp(nn.Module):
    """Takes a few rows at a time, so that the wide hidden layer is never held for a whole map."""

    def __init__(self, first: Any, second: Any) -> None:
        super().__init__()
        self.first, self.second = (
            (_ONEDNN._reorder_linear_weight(linear.weight, None), linear.bias)
            for linear in (first, second)
        )
        self.rows = max(1, _HIDDEN_VALUES // first.out_features)

    def forward(self, cells: Tensor) -> Tensor:
        rows = cells.flatten(0, -2)
        parts = [self._of(some) for some in rows.chunk(-(-len(rows) // self.rows))]
        return (torch.cat(parts) if parts[1:] else parts[0]).unflatten(0, cells.shape[:-1])

    def _of(self, rows: Tensor) -> Tensor:
        hidden = _ONEDNN._linear_pointwise(rows, *self.first, "gelu", [], "none")
        return _ONEDNN._linear_pointwise(hidden, *self.second, "none", [], "none")
