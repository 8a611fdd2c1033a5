"""ILSVRC's localisation error: the share of images in which no guess finds a labelled object."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sppnet.data.labels import LabelSet
from sppnet.data.results import Detections
from sppnet.metrics.matching import overlaps_with

GUESSES = 5
_LEAST_OVERLAP = 0.5


@dataclass(frozen=True)
class ClassErrors:
    top1_error: float  # the share of its images in which the first guess is none of its objects
    top5_error: float
    images: int


@dataclass(frozen=True)
class LocalizationScores:
    """An image counts once for each class in it, as in ILSVRC, where that is once."""

    top1_error: float
    top5_error: float
    per_class: dict[str, ClassErrors]
    notes: tuple[str, ...] = ()


def localization_scores(truth: LabelSet, results: Sequence[Detections]) -> LocalizationScores:
    """Score `results`, which run parallel to `truth.images`. Classes match by name.

    A guess is right if it names a class and has an IoU of 0.5 or more with any object of it.
    """
    ranks = {name: [np.inf] * truth.lost.get(name, 0) for name in truth.classes}
    mixed = 0
    for image, found in zip(truth.images, results, strict=True):
        best = np.argsort(-found.scores, kind="stable")[:GUESSES]
        close = overlaps_with(found.boxes[best], image) >= _LEAST_OVERLAP
        present = np.unique(image.labels[~image.ignored])
        mixed += len(present) > 1
        for label in present:
            name = truth.classes[label]
            right = close[:, image.labels == label].any(1) & (found.labels[best] == name)
            ranks[name].append(right.argmax() if right.any() else np.inf)
    per_class = {name: ClassErrors(*_errors(r), len(r)) for name, r in ranks.items() if r}
    note = f"Images with several classes ({mixed:,}) count once for each; a first guess fits one."
    overall = _errors([rank for some in ranks.values() for rank in some])
    return LocalizationScores(*overall, per_class, (note,) * bool(mixed))


def _errors(ranks: Sequence[float]) -> tuple[float, float]:
    top1, top5 = (float(np.mean(np.greater_equal(ranks, count))) for count in (1, GUESSES))
    return top1, top5
