"""What all classifiers share: averaging over views, and scoring."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sppnet.data import Classification, ImageLike, LabelSet, image_size
from sppnet.errors import InputError
from sppnet.features.extraction import render
from sppnet.features.schemes import OVERFEAT_SCALES, SCHEMES, Optics, Sight
from sppnet.features.views import View
from sppnet.geometry.grid import Grid
from sppnet.metrics.classification import ClassificationScores, classification_scores
from sppnet.nets import Backbone
from sppnet.tasks.classify.sweeping import sweep
from sppnet.tasks.model import Model
from sppnet.tasks.scanning import Sweep
from sppnet.tasks.settings import whole_numbers

DENSE = ("dense", "dense-coarse")

SHORTLIST = 5
_PIXELS_PER_PASS = 1_000_000
_WINDOWS_AT_ONCE = 512


@dataclass(eq=False, kw_only=True)
class Classifying(Model[Classification]):
    """A model that gives each class a probability."""

    task = "classify"
    metrics = ("voc07", "voc12")

    multi_label: bool = False

    @abstractmethod
    def probabilities(self, image: ImageLike) -> np.ndarray:
        """One for each of `classes`."""

    def candidates(self, image: ImageLike) -> Classification:
        return self.ranked(image, self.probabilities(image))

    def ranked(self, image: ImageLike, probabilities: np.ndarray) -> Classification:
        order = np.argsort(-probabilities, kind="stable")
        described = self.classes, self.multi_label, *image_size(image), image, self.value_range
        return Classification(probabilities[order], np.array(self.classes)[order], *described)

    def shortlist(self, result: Classification) -> Classification:
        return super().shortlist(result) if self.multi_label else result.top(SHORTLIST)

    def score(
        self, truth: LabelSet, results: Sequence[Classification], metric: str | None
    ) -> ClassificationScores:
        return classification_scores(truth, results, metric)

    def headline(self, scores: ClassificationScores) -> str:
        if self.multi_label:
            return f"mAP {scores.ap:.3f}"
        return f"top-1 {scores.top1:.1%}" + f", top-5 {scores.top5:.1%}" * (len(self.classes) > 5)

    def combined_with(self, others: Sequence[Model[Any]]) -> "Classifying":
        from sppnet.tasks.classify.ensemble import Ensemble

        return Ensemble.of([self, *others])


@dataclass(eq=False, kw_only=True)
class Classifier(Classifying):
    """A backbone, and a head that scores any window of its maps."""

    options = ("views", "scales")

    backbone: Backbone = field(repr=False)
    optics: Optics
    views: str
    scales: int | None = None  # how many of OverFeat's six the dense views take

    def __post_init__(self) -> None:
        if self.views not in (*SCHEMES, *DENSE):
            raise InputError(f"views {self.views!r}: choose from {', '.join((*SCHEMES, *DENSE))}")
        if self.scales is not None:
            if self.views not in DENSE:
                raise InputError("scales: only applies to the dense views")
            whole_numbers("scales", self.scales, 1, len(OVERFEAT_SCALES))

    def settings(self) -> dict[str, Any]:
        """The fields of this class that a model file holds."""
        return {name: getattr(self, name) for name in ("views", "scales", "multi_label")}

    @abstractmethod
    def logits(self, maps: list[Tensor], windows: Tensor, image_index: Tensor) -> Tensor:
        """(K, classes) for (K, 4) windows, in the pixels that gave the maps."""

    def dense_grid(self, fine: bool) -> Grid:
        """The centres of the windows of `dense_logits`."""
        return Grid(self.optics.stride / (1 + fine), self.optics.side / 2)

    def dense_logits(self, pixels: Tensor, fine: bool) -> Tensor:
        """(N, classes, rows, columns) for every window in (N, H, W, 3) bytes."""
        side, step = self.optics.side, self.dense_grid(fine).stride
        maps = self.backbone(pixels)
        starts = [torch.arange(0, length - side + step / 2, step) for length in pixels.shape[1:3]]
        images, y, x = torch.meshgrid(torch.arange(len(pixels)).float(), *starts, indexing="ij")
        rows = torch.stack([x, y, x + side, y + side, images], -1).flatten(0, 2).to(maps[0].device)
        parts = rows.split(_WINDOWS_AT_ONCE)
        logits = torch.cat([self.logits(maps, part[:, :4], part[:, 4].long()) for part in parts])
        return logits.unflatten(0, x.shape).permute(0, 3, 1, 2)

    def sweep(self, image: ImageLike, window: float | None, fine: bool) -> Sweep:
        return sweep(self, image, window, fine)

    def activated(self, logits: Tensor) -> Tensor:
        """Probabilities, with classes on axis 1."""
        return logits.float().sigmoid() if self.multi_label else logits.float().softmax(1)

    def probabilities(self, image: ImageLike) -> np.ndarray:
        if self.views in DENSE:
            return self._densely(image)
        return self.averaged(image, SCHEMES[self.views](self.optics, image_size(image)))

    @torch.no_grad()
    def averaged(self, image: ImageLike, sights: Sequence[Sight]) -> np.ndarray:
        """The mean of every window's probabilities. Equal views share a pass."""
        asked: dict[View, list[list[float]]] = defaultdict(list)
        for sight in sights:
            asked[sight.view] += sight.windows.tolist()
        found = []
        for views, pixels in self._passes(image, list(asked)):
            rows = [(*window, place) for place, view in enumerate(views) for window in asked[view]]
            windows = torch.tensor(rows, device=self.backbone.device)
            logits = self.logits(self.backbone(pixels), windows[:, :4], windows[:, 4].long())
            found.append(self.activated(logits))
        return torch.cat(found).mean(0).cpu().numpy()

    @torch.no_grad()
    def _densely(self, image: ImageLike) -> np.ndarray:
        views = self.optics.dense_views(image_size(image), self.scales or 6)
        peaks = [
            self.activated(self.dense_logits(pixels, self.views == "dense")).amax((2, 3))
            for _, pixels in self._passes(image, views)
        ]
        mean = torch.cat(peaks).mean(0)
        return (mean if self.multi_label else mean / mean.sum()).cpu().numpy()

    def _passes(self, image: ImageLike, views: list[View]) -> Iterator[tuple[list[View], Tensor]]:
        """The views' pixels, in batches with equal canvases."""
        sizes = list(dict.fromkeys(view.resized for view in views))
        plain = [View(views[0].original, size, 0, (0, 0), size) for size in sizes]
        rendered = map(torch.tensor, render(image, plain, self.value_range))
        resized = dict(zip(sizes, rendered, strict=True))
        for width, height in dict.fromkeys(view.canvas for view in views):
            alike = [view for view in views if view.canvas == (width, height)]
            count = max(1, _PIXELS_PER_PASS // (width * height))
            for start in range(0, len(alike), count):
                batch = alike[start : start + count]
                yield batch, torch.stack([_cut(resized[view.resized], view) for view in batch])


def _cut(pixels: Tensor, view: View) -> Tensor:
    """A view that lies inside the image and is at most mirrored, without resizing again."""
    (x, y), (width, height) = view.corner, view.canvas
    return (pixels.flip(1) if view.turn else pixels)[-y : height - y, -x : width - x]
