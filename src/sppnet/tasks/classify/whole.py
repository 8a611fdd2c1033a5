"""A classifier that is one whole network: trained here, timm's, or OverFeat's authors'."""

from dataclasses import dataclass, field
from typing import Any, Self

import torch
from torch import Tensor

from sppnet.features.schemes import Optics
from sppnet.geometry.grid import Grid
from sppnet.nets import ConvNet, FrozenNet, FullyConvolutional
from sppnet.nets.imagenet import imagenet_classes
from sppnet.tasks.classify.classifier import Classifier
from sppnet.tasks.model_file import Parts, restored_net, stored_backbone


@dataclass(eq=False, kw_only=True)
class NetClassifier(Classifier):
    recipe = "spp"

    backbone: FrozenNet = field(repr=False)

    @classmethod
    def of(cls, net: ConvNet, device: torch.device, views: str = "whole", **fields: Any) -> Self:
        """Takes over `net`, and freezes it."""
        optics = Optics(net.design.side, net.stride)
        return cls(backbone=FrozenNet(net, device), optics=optics, views=views, **fields)

    @classmethod
    def for_imagenet(cls, name: str, net: ConvNet, device: torch.device) -> Self:
        classes, ids = imagenet_classes(name, net.design.classes)
        named = {"classes": classes, "class_ids": ids}
        return cls.of(
            net, device, "whole", threshold=0.0, value_range=None, learnt_from=frozenset(), **named
        )

    def logits(self, maps: list[Tensor], windows: Tensor, image_index: Tensor) -> Tensor:
        return self.backbone.net.score_windows(maps[0], windows, image_index)

    def dense_grid(self, fine: bool) -> Grid:
        net = self.backbone.net
        if len(net.levels) > 1:
            return super().dense_grid(False)  # a pyramid subsamples nothing
        return FullyConvolutional(net, fine).grid

    def dense_logits(self, pixels: Tensor, fine: bool) -> Tensor:
        if len(self.backbone.net.levels) > 1:
            return super().dense_logits(pixels, fine)
        dense = FullyConvolutional(self.backbone.net, fine)
        with dense.shifting():
            return dense.from_maps(self.backbone(pixels)[0])

    def stored(self) -> tuple[dict[str, Any], Parts]:
        described, parts = stored_backbone(self.backbone)
        return described | {"settings": self.settings()}, parts

    @classmethod
    def restore(
        cls, stored: dict[str, Any], parts: Parts, device: torch.device, **shared: Any
    ) -> Self:
        return cls.of(restored_net(stored, parts), device, **stored["settings"], **shared)
