"""What all detectors share: merging their boxes, scoring them, and combining several."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from sppnet.data import Detections, ImageLike, LabelSet, image_size
from sppnet.geometry.suppression import Scored, merge_looks
from sppnet.metrics import DETECTION_METRICS, DetectionScores, detection_scores
from sppnet.tasks.model import Model


@dataclass(eq=False, kw_only=True)
class Detector(Model[Detections]):
    task = "detect"
    metrics = DETECTION_METRICS
    overlap: ClassVar[float]  # suppression takes boxes of one class that overlap more for one

    @abstractmethod
    def boxes_in(self, image: ImageLike) -> list[Scored]:
        """For each look at the image, its boxes before any merging, on the CPU.

        Boxes are in the image's pixels, scores from 0 to 1, and labels are places in `classes`.
        """

    def candidates(self, image: ImageLike) -> Detections:
        return self.merged(image, self.boxes_in(image))

    def merged(self, image: ImageLike, looks: Sequence[Scored]) -> Detections:
        boxes, scores, labels = (part.numpy() for part in self.merged_looks(looks))
        names, size = np.array(self.classes)[labels], image_size(image)
        return Detections(boxes, scores, names, self.classes, *size, image, self.value_range)

    def merged_looks(self, looks: Sequence[Scored]) -> Scored:
        """One box for each object, best first."""
        return merge_looks(looks, self.overlap)

    def score(
        self, truth: LabelSet, results: Sequence[Detections], metric: str | None
    ) -> DetectionScores:
        return detection_scores(truth, results, metric)

    def combined_with(self, others: Sequence[Model[Any]]) -> "Detector":
        from sppnet.tasks.union import Union

        return Union.of([self, *others])
