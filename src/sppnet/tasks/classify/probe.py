"""The default classifier: a linear head on a pyramid of a frozen backbone's maps."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import torch
from torch import Tensor

from sppnet.features.schemes import Optics
from sppnet.nets import Backbone
from sppnet.pooling import window_pool
from sppnet.tasks.classify.classifier import Classifier
from sppnet.tasks.model_file import Parts, restored_backbone, stored_backbone

# The share that each of a network's three maps has in the features. The first tells too little.
_SHARES = 0, 1 / 3, 2 / 3


def used_maps(backbone: Backbone) -> dict[int, float]:
    """The place of each map that is pooled, and its share."""
    shares = _SHARES * len(backbone.networks)
    return {place: share / len(backbone.networks) for place, share in enumerate(shares) if share}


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
        for place in used_maps(backbone)
    ]
    return torch.cat(pooled, 2)


@dataclass(eq=False, kw_only=True)
class ProbeClassifier(Classifier):
    levels: tuple[int, ...]
    weight: Tensor = field(repr=False)  # (classes, bins * channels)
    bias: Tensor = field(repr=False)

    def logits(self, maps: list[Tensor], windows: Tensor, image_index: Tensor) -> Tensor:
        pooled = pyramid(self.backbone, maps, windows, image_index, self.levels)
        return torch.nn.functional.linear(pooled.flatten(1).float(), self.weight, self.bias)

    def stored(self) -> tuple[dict[str, Any], Parts]:
        described, parts = stored_backbone(self.backbone)
        own = {"optics": asdict(self.optics), "levels": self.levels, "settings": self.settings()}
        return described | own, {**parts, "head": {"weight": self.weight, "bias": self.bias}}

    @classmethod
    def restore(
        cls, stored: dict[str, Any], parts: Parts, device: torch.device, **shared: Any
    ) -> Self:
        return cls(
            backbone=restored_backbone(stored, parts, device),
            optics=Optics(**stored["optics"]),
            levels=tuple(stored["levels"]),
            weight=parts["head"]["weight"].to(device),
            bias=parts["head"]["bias"].to(device),
            **stored["settings"],
            **shared,
        )
