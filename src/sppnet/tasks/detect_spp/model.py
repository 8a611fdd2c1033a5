"""The trained SPP-net detector."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from sppnet.data import Detections, ImageLike, image_size
from sppnet.errors import InputError
from sppnet.features.cache import MapCache
from sppnet.features.extraction import Shot, extract, render
from sppnet.features.tiles import WHOLE_SIDE
from sppnet.features.views import View
from sppnet.files import file_digest
from sppnet.geometry.suppression import Scored
from sppnet.learn.box_regression import moved
from sppnet.pooling.options import MODES
from sppnet.proposals import propose, read_proposals
from sppnet.tasks.detect_spp.heads import SppHeads
from sppnet.tasks.detect_spp.trunk import Trunk
from sppnet.tasks.detect_spp.windows import Maps, Windows, place, scale_views
from sppnet.tasks.detector import Detector
from sppnet.tasks.model_file import Parts, restored_backbone, stored_backbone
from sppnet.tasks.settings import whole_numbers

Proposals = str | os.PathLike[str] | Callable[[Any], np.ndarray]

PROPOSALS = 2000
_SETTINGS = ("sizes", "pooling", "regress", "calibration")
_LEAST_MARGIN = -1.5
_WINDOWS_AT_ONCE = 256  # their pooled features stay in the processor's cache


@dataclass(eq=False, kw_only=True)
class SppDetector(Detector):
    recipe = "spp"
    overlap = 0.3
    options = ("sizes", "regress", "proposals")

    sizes: tuple[int, ...]  # short sides
    pooling: str
    regress: bool
    calibration: tuple[float, float]  # a score's logit is the first times the margin, + the second
    backbone: Trunk = field(repr=False)
    heads: SppHeads = field(repr=False)
    proposals: Proposals | None = field(default=None, repr=False)  # in place of Selective Search

    def __post_init__(self) -> None:
        self.sizes = tuple(sorted(whole_numbers("sizes", self.sizes, 16, WHOLE_SIDE)))
        if self.pooling not in MODES:
            raise InputError(f"pooling {self.pooling!r}: choose from {', '.join(MODES)}")
        if self.regress and not self.heads.regression:
            raise InputError("regress: this model was trained without box regression")
        if isinstance(self.proposals, str | os.PathLike):
            self.proposals = read_proposals(self.proposals)

    def boxes_in(self, image: ImageLike) -> list[Scored]:
        windows = self.place(self.propose(image), image_size(image))
        return [self.detect(windows, self.maps(image, windows.views))]

    def cached_candidates(self, path: Path, cache: MapCache | None) -> Detections:
        """As `candidates`, with the backbone's maps taken from the cache or added to it."""
        windows = self.place(self.propose(path), image_size(path))
        found = self.levels(path, file_digest(path), windows.views, cache)
        maps = {view: self.narrowed(levels) for view, levels in found}
        return self.merged(path, [self.detect(windows, maps)])

    def propose(self, image: ImageLike) -> np.ndarray:
        if callable(self.proposals):
            return np.asarray(self.proposals(image), np.float32).reshape(-1, 4)
        return propose(image, value_range=self.value_range)[:PROPOSALS]

    def place(self, boxes: np.ndarray, size: tuple[int, int]) -> Windows:
        views = scale_views(size, self.sizes, self.backbone.multiple)
        return place(boxes, views, self.backbone.grid, self.backbone.lost)

    def maps(self, image: ImageLike, views: Sequence[View]) -> Maps:
        canvases = render(image, views, self.value_range) if views else []
        return {
            view: self.narrowed(self.backbone(torch.tensor(pixels)[None]))
            for view, pixels in zip(views, canvases, strict=True)
        }

    def levels(
        self, path: Path, content: str, views: Sequence[View], cache: MapCache | None
    ) -> Iterator[tuple[View, list[Tensor]]]:
        shots = [Shot(path, content, view) for view in views]
        found = extract(shots, self.backbone, self.value_range, cache)
        return ((shot.view, levels) for shot, levels in found)

    def narrowed(self, levels: Sequence[Tensor]) -> Tensor:
        rounded = [self._working(level.bfloat16()) for level in levels]  # as the cache has them
        return self.heads.narrowing(rounded).bfloat16()

    def pooled(self, windows: Windows, maps: Maps, rows: np.ndarray) -> Tensor:
        return self._working(windows.pooled(maps, rows, self.pooling))

    def chunks(self, windows: Windows, maps: Maps) -> Iterator[Tensor]:
        """All the windows, pooled a few at a time."""
        for start in range(0, len(windows), _WINDOWS_AT_ONCE):
            yield self.pooled(windows, maps, np.arange(len(windows))[start:][:_WINDOWS_AT_ONCE])

    def detect(self, windows: Windows, maps: Maps) -> Scored:
        boxes, margins, labels = self.margins(windows, maps)
        return Scored(boxes, self.scores(margins), labels)

    def scores(self, margins: Tensor) -> Tensor:
        slope, offset = self.calibration
        return (slope * margins + offset).sigmoid()

    @torch.no_grad()
    def margins(self, windows: Windows, maps: Maps) -> Scored:
        """Each window that an SVM does not rule out, with the margin as its score."""
        if not len(windows):
            return Scored(torch.empty(0, 4), torch.empty(0), torch.empty(0, dtype=torch.int64))
        answers, moves = [], []
        for pooled in self.chunks(windows, maps):
            features = self.heads.features(pooled)
            answers.append(self.heads.svms(features))
            moves += [self.heads.moves(features)] if self.regress else []
        margins = torch.cat(answers).cpu()
        rows, labels = (margins > _LEAST_MARGIN).nonzero(as_tuple=True)
        boxes = windows.boxes[rows]
        if self.regress:
            boxes = moved(windows.frames[rows], torch.cat(moves).cpu()[rows, labels])
            boxes = boxes.clamp_min(0).minimum(torch.tensor(windows.views[0].original * 2))
        solid = (boxes[:, 2:] > boxes[:, :2]).all(1)
        return Scored(boxes[solid], margins[rows, labels][solid], labels[solid])

    def _working(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.backbone.device, self.backbone.dtype)

    def stored(self) -> tuple[dict[str, Any], Parts]:
        described, parts = stored_backbone(self.backbone.whole)
        own = {name: getattr(self, name) for name in _SETTINGS}
        kind = {"tuned": bool(self.heads.fc), "regressed": bool(self.heads.regression)}
        return described | own | {"heads": kind}, {**parts, "heads": self.heads.state_dict()}

    @classmethod
    def restore(
        cls, stored: dict[str, Any], parts: Parts, device: torch.device, **shared: Any
    ) -> Self:
        backbone = Trunk(restored_backbone(stored, parts, device))
        channels = [level.channels for level in backbone.levels]
        with torch.device("meta"):
            heads = SppHeads(channels, len(stored["classes"]), **stored["heads"])
        heads.load_state_dict(parts["heads"], assign=True)
        heads.to(device).eval().requires_grad_(False)
        settings = {name: stored[name] for name in _SETTINGS}
        return cls(backbone=backbone, heads=heads, **settings, **shared)
