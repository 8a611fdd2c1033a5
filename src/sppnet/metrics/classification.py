"""Top-1 and top-5 accuracy, the confusion matrix, and mean average precision over images."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sppnet.data.labels import LabelledImage, LabelSet
from sppnet.data.results import Classification, Detections
from sppnet.metrics.precision import detection_scores

_SAME_BOX = np.array([[0, 0, 1, 1]], np.float32)


@dataclass(frozen=True)
class ClassAccuracy:
    top1: float  # the share of its images for which it is the likeliest class
    top5: float
    ap: float
    images: int


@dataclass(frozen=True)
class ClassificationScores:
    top1: float  # the share of labelled images whose likeliest class is one of theirs
    top5: float
    ap: float  # the mean over classes
    per_class: dict[str, ClassAccuracy]
    # For each true class, how often each class was the likeliest. Zeros are left out.
    confusion: dict[str, dict[str, int]]
    notes: tuple[str, ...] = ()


def classes_of(image: LabelledImage) -> tuple[np.ndarray, np.ndarray]:
    """The classes that an image has, and those that it has only as difficult objects."""
    sure = np.unique(image.labels[~image.ignored])
    return sure, np.setdiff1d(image.labels, sure)


def classification_scores(
    truth: LabelSet, results: Sequence[Classification], metric: str | None = None
) -> ClassificationScores:
    """Score `results`, which run parallel to `truth.images`. Classes match by name.

    `metric` is the kind of AP: "voc07" for 11 points, or "voc12", the default, for all.
    """
    ranks: dict[str, list[float]] = {name: [] for name in truth.classes}
    confusion = {name: Counter[str]() for name in truth.classes}
    best = []
    for image, found in zip(truth.images, results, strict=True):
        rank = {name: place for place, name in enumerate(found.labels[:5].tolist())}
        sure = [truth.classes[label] for label in classes_of(image)[0]]
        for name in sure:
            ranks[name].append(rank.get(name, np.inf))
            confusion[name].update(found.labels[:1].tolist())
        if sure:
            best.append(min(rank.get(truth.classes[label], np.inf) for label in image.labels))
    for name, count in truth.lost.items():
        ranks[name] += [np.inf] * count
        best += [np.inf] * count
    aps = _average_precisions(truth, results, metric or "voc12")
    return ClassificationScores(
        *_tops(best),
        float(np.mean(list(aps.values()))),
        {name: ClassAccuracy(*_tops(ranks[name]), aps[name], len(ranks[name])) for name in aps},
        {name: dict(confusion[name].most_common()) for name in aps},
    )


def _tops(ranks: Sequence[float]) -> tuple[float, float]:
    return float(np.mean(np.less(ranks, 1))), float(np.mean(np.less(ranks, 5)))


def _average_precisions(
    truth: LabelSet, results: Sequence[Classification], metric: str
) -> dict[str, float]:
    """Ranking images is detection in which every object and every answer has the same box."""
    images, answers = [], []
    for image, found in zip(truth.images, results, strict=True):
        sure, unsure = classes_of(image)
        labels = np.concatenate([sure, unsure])
        ignored, boxes = np.isin(labels, unsure), _SAME_BOX.repeat(len(labels), 0)
        no = np.zeros_like(ignored)
        images.append(replace(image, boxes=boxes, labels=labels, ignored=ignored, crowd=no))
        boxes = _SAME_BOX.repeat(len(found), 0)
        answers.append(Detections(boxes, found.scores, found.labels, found.classes, 1, 1, ""))
    scores = detection_scores(replace(truth, images=tuple(images)), answers, metric)
    return {name: row.ap50 for name, row in scores.per_class.items()}
