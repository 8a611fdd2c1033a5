"""What all detectors share: merging their boxes, scoring them, and combining several."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from sppnet.data import Detections, ImageLike, LabelSet, image_size
from sppnet.errors import InputError
from sppnet.geometry.accumulation import accumulate_looks
from sppnet.geometry.suppression import Scored, merge_looks
from sppnet.metrics import DETECTION_METRICS, DetectionScores, detection_scores
from sppnet.tasks.model import Model

MERGES = ("nms", "accumulate")


@dataclass(eq=False, kw_only=True)
class Detector(Model[Detections]):
    task = "detect"
    metrics = DETECTION_METRICS
    overlap: ClassVar[float]  # boxes of one class that overlap more are taken for one object
    quorum: ClassVar[float] = 1.0  # how many boxes in one look make good support for an object

    merge: str = "nms"

    @abstractmethod
    def boxes_in(self, image: ImageLike) -> list[Scored]:
        """For each look at the image, its boxes before any merging, on the CPU.

        Boxes are in the image's pixels, scores from 0 to 1, and labels are places in `classes`.
        """

    def candidates(self, image: ImageLike) -> Detections:
        return self.merged(image, self.boxes_in(image))

    def merged(self, image: ImageLike, looks: Sequence[Scored]) -> Detections:
        return detections(self, image, self.merged_looks(looks))

    def merged_looks(self, looks: Sequence[Scored]) -> Scored:
        """One box for each object, best first."""
        if self.merge == "accumulate":
            return accumulate_looks(looks, self.overlap, self.quorum)
        return merge_looks(looks, self.overlap)

    def using(self, **options: Any) -> Model[Any]:
        """Every detector takes `merge`, whatever its own `options` are."""
        if (merge := options.pop("merge", self.merge)) not in MERGES:
            raise InputError(f"merge {merge!r}: choose from {', '.join(MERGES)}")
        return super(Detector, replace(self, merge=merge)).using(**options)

    def score(
        self, truth: LabelSet, results: Sequence[Detections], metric: str | None
    ) -> DetectionScores:
        return detection_scores(truth, results, metric)

    def combined_with(self, others: Sequence[Model[Any]]) -> "Detector":
        from sppnet.tasks.union import Union

        return Union.of([self, *others])


def detections(model: Model[Any], image: ImageLike, found: Scored) -> Detections:
    """Boxes whose labels are places in a model's classes, as its result."""
    boxes, scores, labels = (part.numpy() for part in found)
    names, size = np.array(model.classes)[labels], image_size(image)
    return Detections(boxes, scores, names, model.classes, *size, image, model.value_range)
