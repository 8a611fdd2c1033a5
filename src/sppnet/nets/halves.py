"""Cutting a timm classifier in two: the layers before its pooling, and those after it."""

import copy
from collections.abc import Callable
from threading import get_ident
from typing import Any

import torch
from timm.models.vgg import VGG
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from sppnet.errors import InputError
from sppnet.nets.papers import fully_connected


def halves(model: Any, side: int) -> tuple[nn.Module, nn.Module, int, str]:
    """The trunk, the head, and the bins a side and the pooling mode that lie between them."""
    if isinstance(model, VGG):
        return model.features[:-1], _vgg_head(model), 7, "max"
    used = set()
    hooks = [
        layer.register_forward_hook(lambda *_, name=name: used.add(name.split(".")[0]))
        for name, layer in model.named_modules()
    ]
    with torch.no_grad():
        maps = model.eval().forward_features(torch.zeros(1, 3, side, side))
        if maps.dim() != 4 or maps.shape[1] != model.num_features:
            raise InputError("it is not a convolutional network with a pooled head")
        used.clear()
        model.forward_head(maps)
    for hook in hooks:
        hook.remove()
    others = model._modules.keys() - used
    return Trunk(_with_only(model, others)), _Head(_with_only(model, used)), 1, "avg"


class Trunk(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: Tensor) -> Tensor:
        return self.model.forward_features(pixels)

    def before_last_stride(self, take: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
        """Show `take` the maps that are subsampled for the last time. It may return others."""
        thread = get_ident()

        def hook(_: nn.Module, __: object, maps: object) -> Tensor | None:
            if get_ident() != thread:  # a hook also hears other threads' passes
                return None
            if not isinstance(maps, Tensor):
                raise InputError("this network has no one map before its last subsampling")
            return take(maps)

        *_, layer = (
            place["module"]
            for place in self.model.feature_info
            if place["reduction"] < self.model.feature_info[-1]["reduction"]
        )
        return self.model.get_submodule(layer).register_forward_hook(hook)


class _Head(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, rows: Tensor) -> Tensor:
        return self.model.forward_head(rows[:, :, None, None])  # its pooling has nothing left to do


def _with_only(model: nn.Module, children: set[str]) -> nn.Module:
    part = copy.copy(model)
    part._modules = {name: child for name, child in model._modules.items() if name in children}
    return part


def _vgg_head(model: Any) -> nn.Module:
    layers = model.pre_logits.fc1, model.pre_logits.fc2, model.head.fc
    *hidden, classes = (len(layer.weight) for layer in layers)
    with torch.device("meta"):
        head = fully_connected(layers[0].weight[0].numel(), tuple(hidden), classes)
    for ours, theirs in zip(head[::3], layers, strict=True):
        ours.weight, ours.bias = nn.Parameter(theirs.weight.flatten(1)), theirs.bias
    return head
