"""The default classifier: a linear head on a pyramid of a frozen backbone's maps."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import torch
from torch import Tensor

from sppnet.features.schemes import Optics
from sppnet.learn.linear import LinearHead
from sppnet.nets import Backbone
from sppnet.pooling import window_pool
from sppnet.tasks.classify.classifier import Classifier
from sppnet.tasks.model_file import Parts, restored_backbone, stored_backbone


def _used(backbone: Backbone) -> list[int]:
    """The last two of each network's three maps."""
    return [place for place in range(len(backbone.levels)) if place % 3]


def widths(backbone: Backbone) -> list[int]:
    return [backbone.levels[place].channels for place in _used(backbone)]


def pyramid(
    backbone: Backbone, maps: list[Tensor], windows: Tensor, index: Tensor, levels: Sequence[int]
) -> Tensor:
    """(K, bins, channels) exact averages, for (K, 4) windows in pixels."""
    pooled = [
        window_pool(
            maps[place],
            windows / backbone.levels[place].grid.stride,
            image_index=index,
            levels=levels,
            mode="area",
        )
        for place in _used(backbone)
    ]
    return torch.cat(pooled, 2)


@dataclass(eq=False, kw_only=True)
class ProbeClassifier(Classifier):
    levels: tuple[int, ...]
    head: LinearHead = field(repr=False)

    def logits(self, maps: list[Tensor], windows: Tensor, image_index: Tensor) -> Tensor:
        return self.head(pyramid(self.backbone, maps, windows, image_index, self.levels))

    def stored(self) -> tuple[dict[str, Any], Parts]:
        described, parts = stored_backbone(self.backbone)
        own = {"optics": asdict(self.optics), "levels": self.levels, "settings": self.settings()}
        return described | own, {**parts, "head": self.head.state_dict()}

    @classmethod
    def restore(
        cls, stored: dict[str, Any], parts: Parts, device: torch.device, **shared: Any
    ) -> Self:
        backbone = restored_backbone(stored, parts, device)
        return cls(
            backbone=backbone,
            optics=Optics(**stored["optics"]),
            levels=tuple(stored["levels"]),
            head=LinearHead(widths(backbone), **parts["head"]).to(device),
            **stored["settings"],
            **shared,
        )
