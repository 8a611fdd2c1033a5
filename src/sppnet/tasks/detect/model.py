"""The trained default detector."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import torch
from torch import Tensor

from sppnet.data import Detections, ImageLike, image_size
from sppnet.features.extraction import render
from sppnet.features.patches import Layout, whole
from sppnet.features.scale import Scale
from sppnet.features.views import View
from sppnet.geometry.suppression import Scored
from sppnet.learn.heads import DetectionHeads, HeadShape
from sppnet.nets import Backbone
from sppnet.tasks.detect.presets import Look
from sppnet.tasks.detector import Detector
from sppnet.tasks.model_file import Parts, restored_backbone, stored_backbone

_LEAST_SCORE = 0.01


@dataclass(eq=False, kw_only=True)
class PresetDetector(Detector):
    overlap = 0.65

    scale: Scale
    looks: tuple[Look, ...]
    backbone: Backbone = field(repr=False)
    heads: DetectionHeads = field(repr=False)

    def boxes_in(self, image: ImageLike) -> list[Scored]:
        views = self.views(image_size(image))
        pixels = render(image, views, self.value_range)
        return [
            self._look(view, self.backbone(torch.tensor(one)[None]))
            for view, one in zip(views, pixels, strict=True)
        ]

    def views(self, size: tuple[int, int]) -> list[View]:
        """The views that prediction takes of an image of this (width, height)."""
        zoom = self.scale.zoom(size)
        return [View.of(size, zoom * by, self.backbone.multiple, turn) for turn, by in self.looks]

    def from_maps(self, image: ImageLike, seen: Sequence[tuple[View, list[Tensor]]]) -> Detections:
        """Every candidate in an image, given its views and their maps."""
        return self.merged(image, [self._look(view, maps) for view, maps in seen])

    def _look(self, view: View, maps: list[Tensor]) -> Scored:
        layout, backbone = self.heads.layout, self.backbone
        patch = whole(layout, maps, view.turn, backbone.device, backbone.dtype)
        cells, scores = (part.cpu() for part in self.heads.detect(patch))
        boxes = torch.from_numpy(view.to_image(layout.grid.to_pixels(cells.numpy())))
        solid = (boxes[:, 2:] > boxes[:, :2]).all(1, keepdim=True)
        rows, labels = ((scores >= _LEAST_SCORE) & solid).nonzero(as_tuple=True)
        return Scored(boxes[rows], scores[rows, labels], labels)

    def stored(self) -> tuple[dict[str, Any], Parts]:
        described, parts = stored_backbone(self.backbone)
        own = {"scale": asdict(self.scale), "looks": self.looks, "heads": asdict(self.heads.shape)}
        return described | own, {**parts, "heads": self.heads.state_dict()}

    @classmethod
    def restore(
        cls, stored: dict[str, Any], parts: Parts, device: torch.device, **shared: Any
    ) -> Self:
        backbone = restored_backbone(stored, parts, device)
        with torch.device("meta"):
            heads = DetectionHeads(
                Layout(tuple(backbone.levels)), len(stored["classes"]), HeadShape(**stored["heads"])
            )
        heads.load_state_dict(parts["heads"], assign=True)
        return cls(
            scale=Scale(**stored["scale"]),
            looks=tuple((turn, zoom) for turn, zoom in stored["looks"]),
            backbone=backbone,
            heads=heads.to(device).eval().requires_grad_(False),
            **shared,
        )
