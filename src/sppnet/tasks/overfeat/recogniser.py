"""The network behind all three tasks: a frozen classifier, and heads that slide over its maps."""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from sppnet.data import ImageLike
from sppnet.data.depth import ValueRange
from sppnet.data.labels import Id
from sppnet.features.extraction import render
from sppnet.features.patches import Layout, whole
from sppnet.features.scale import Scale
from sppnet.features.tiles import WHOLE_SIDE
from sppnet.features.views import View
from sppnet.geometry.boxes import around
from sppnet.learn.dense import cell_centres
from sppnet.learn.sliding import SlidingHeads, SlidingShape
from sppnet.nets import Backbone
from sppnet.nets.tapped import tapped
from sppnet.tasks.classify.whole import NetClassifier
from sppnet.tasks.model_file import Parts, frozen_fields

SCALES, ALL_SCALES = 4, 6  # that prediction takes by default, of those in the paper

_WINDOWS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Look:
    """All that one pass of the backbone over one view says, window by window, row by row."""

    view: View
    top: Tensor  # the maps that the classifier reads
    shape: tuple[int, int]  # rows and columns of windows
    boxes: Tensor  # (windows, classes or 1, 4) in the image's pixels
    chances: Tensor  # (windows, classes), for the classes of the training labels

    def boxes_of(self, windows: Tensor, labels: Tensor) -> Tensor:
        return self.boxes[windows, labels % self.boxes.shape[1]]


@dataclass(frozen=True)
class Naming:
    """The classes that a task answers in."""

    classes: tuple[str, ...]
    class_ids: tuple[Id, ...]
    threshold: float
    multi_label: bool


@dataclass(eq=False)
class Recogniser:
    classifier: NetClassifier = field(repr=False)
    backbone: Backbone = field(repr=False)  # the classifier's own, tapped
    heads: SlidingHeads = field(repr=False)
    taught: Naming  # by the training labels
    borrows: bool  # whether it classifies and localises in the classes of `classifier`
    scale: Scale | None  # what small objects need, where that is more than the paper's scales

    @property
    def value_range(self) -> ValueRange | None:
        return self.classifier.value_range

    @property
    def naming(self) -> Naming:
        """For classification and localisation."""
        own = self.classifier
        borrowed = Naming(own.classes, own.class_ids, own.threshold, own.multi_label)
        return borrowed if self.borrows else self.taught

    def views(self, size: tuple[int, int], scales: int, mirrored: bool = False) -> list[View]:
        """That many of the paper's scales, smallest first, enlarged if objects are small."""
        optics = self.classifier.optics
        if self.scale:
            largest = optics.dense_views(size, ALL_SCALES)[-1].canvas
            wanted = min(self.scale.zoom(size) * math.sqrt(math.prod(size)), WHOLE_SIDE)
            more = optics.side * (wanted / math.sqrt(math.prod(largest)) - 1)
            strides = max(0, round(more / optics.stride))
            optics = replace(optics, side=optics.side + strides * optics.stride)
        return [view for view in optics.dense_views(size, scales) if mirrored or not view.turn]

    def looks(self, image: ImageLike, views: list[View]) -> list[Look]:
        canvases = render(image, views, self.value_range)
        return [
            self.look(view, self.backbone(torch.tensor(pixels)[None]))
            for view, pixels in zip(views, canvases, strict=True)
        ]

    @torch.no_grad()
    def look(self, view: View, maps: list[Tensor]) -> Look:
        layout, device, dtype = self.heads.layout, self.backbone.device, self.backbone.dtype
        patch = whole(layout, maps, view.turn, device, dtype)
        logits, cells = (part[0].cpu() for part in self.heads(patch))
        boxes = torch.from_numpy(view.to_image(layout.grid.to_pixels(cells.numpy())))
        (_, rows, columns, _), chances = patch.inside.shape, logits.softmax(1)[:, :-1]
        return Look(view, maps[0].to(device, dtype), (rows, columns), boxes.view_as(cells), chances)

    @torch.no_grad()
    def confidences(self, look: Look) -> Tensor:
        """(windows, classes) probabilities, for the classes of `naming`."""
        if not self.borrows:
            return look.chances
        classifier, (rows, columns) = self.classifier, look.top.shape[2:]
        centres = cell_centres(rows, columns, look.top.device) * classifier.optics.stride
        windows = around(centres, torch.full_like(centres, classifier.optics.side))
        found = [
            classifier.logits([look.top], some, some.new_zeros(len(some), dtype=torch.int64))
            for some in windows.split(_WINDOWS_AT_ONCE)
        ]
        # The windows of one cell share its scores: the classifier's head may be a large one.
        cells = classifier.activated(torch.cat(found)).cpu().view(rows, columns, -1)
        down, across = (
            torch.arange(n) * m // n for n, m in zip(look.shape, (rows, columns), strict=True)
        )
        return cells[down[:, None], across].flatten(0, 1)

    def stored(self) -> tuple[dict[str, Any], Parts]:
        described, parts = self.classifier.stored()
        own = {
            "classifier": described,
            "known": asdict(replace(self, borrows=True).naming),
            "taught": asdict(self.taught),
            "heads": asdict(self.heads.shape),
            "borrows": self.borrows,
            "scale": self.scale and asdict(self.scale),
        }
        return own, {**parts, "heads": self.heads.state_dict()}

    @classmethod
    def restore(
        cls, stored: dict[str, Any], parts: Parts, device: torch.device, **shared: Any
    ) -> "Recogniser":
        known = frozen_fields(stored["known"])
        del known["multi_label"]
        classifier = NetClassifier.restore(stored["classifier"], parts, device, **shared | known)
        backbone = tapped(classifier.backbone)
        with torch.device("meta"):
            heads = SlidingHeads(Layout(tuple(backbone.levels)), SlidingShape(**stored["heads"]))
        heads.load_state_dict(parts["heads"], assign=True)
        heads.to(device).eval().requires_grad_(False)
        taught = Naming(**frozen_fields(stored["taught"]))
        scale = stored["scale"] and Scale.restored(stored["scale"])
        return cls(classifier, backbone, heads, taught, stored["borrows"], scale)
