"""One OverFeat network as a classifier, as a localiser and as a detector."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from sppnet.data import Classification, Detections, ImageLike, LabelSet
from sppnet.geometry.suppression import Scored
from sppnet.metrics.localization import GUESSES, LocalizationScores, localization_scores
from sppnet.tasks.classify.classifier import Classifying
from sppnet.tasks.detector import Detector, detections
from sppnet.tasks.overfeat.facet import Facet
from sppnet.tasks.overfeat.recogniser import Look, Naming, Recogniser
from sppnet.tasks.overfeat.voting import class_scores, guesses, objects


@dataclass(eq=False, kw_only=True)
class WindowClassifier(Facet, Classifying):
    def probabilities(self, image: ImageLike) -> np.ndarray:
        return self._probabilities(self.looks(image))

    def answer(self, image: ImageLike, looks: Sequence[Look]) -> Classification:
        return self.ranked(image, self._probabilities(looks))

    def _probabilities(self, looks: Sequence[Look]) -> np.ndarray:
        scores = class_scores([self.confidences(look) for look in looks])
        return (scores if self.multi_label else scores / scores.sum()).numpy()


@dataclass(eq=False, kw_only=True)
class Localizer(Facet):
    """Its guesses are pairs of a class and a box. Each scores its share of all the confidence."""

    task = "localize"

    @classmethod
    def naming(cls, recogniser: Recogniser) -> Naming:
        return replace(recogniser.naming, threshold=0.0)

    def answer(self, image: ImageLike, looks: Sequence[Look]) -> Detections:
        return detections(self, image, guesses(looks, [self.confidences(look) for look in looks]))

    def shortlist(self, result: Detections) -> Detections:
        best = {name: getattr(result, name)[:GUESSES] for name in ("boxes", "scores", "labels")}
        return replace(result, **best)

    def score(
        self, truth: LabelSet, results: Sequence[Detections], metric: str | None
    ) -> LocalizationScores:
        return localization_scores(truth, results)


@dataclass(eq=False, kw_only=True)
class OverFeat(Facet, Detector):
    overlap = 0.45
    quorum = 8.0

    merge: str = "accumulate"

    @classmethod
    def naming(cls, recogniser: Recogniser) -> Naming:
        return recogniser.taught

    def confidences(self, look: Look) -> Tensor:
        return look.chances

    def boxes_in(self, image: ImageLike) -> list[Scored]:
        # All scales are one look, since a small object shows at only some of them.
        return [objects(self.looks(image))]

    def answer(self, image: ImageLike, looks: Sequence[Look]) -> Detections:
        return self.merged(image, [objects(looks)])
