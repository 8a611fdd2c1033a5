"""Which objects were missed and which boxes were false alarms, by the scorer's own matching."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sppnet.data.labels import LabelledImage, LabelSet
from sppnet.data.results import Detections
from sppnet.metrics.matching import (
    FALSE_ALARM,
    HIT,
    IOU_THRESHOLDS,
    Rule,
    close_objects,
    match_image,
)
from sppnet.metrics.precision import METRICS

LEAST_OVERLAP = float(IOU_THRESHOLDS[0])


@dataclass(frozen=True)
class Verdict:
    """One image at one threshold. Objects and boxes are places in its labels and its result."""

    hits: list[int]  # objects
    misses: list[int]  # objects
    false_alarms: list[int]  # boxes
    finders: dict[int, int]  # the box that found each object, even under the threshold
    mistaken: dict[int, int]  # the box, of another class, that each of some misses was taken for


def rule_of(metric: str | None) -> Rule:
    return METRICS[metric or "coco"].rule


def verdicts(
    truth: LabelSet, results: Sequence[Detections], threshold: float, rule: Rule
) -> list[Verdict]:
    """At IoU 0.5. A box of a class that the labels lack is not scored, so is no false alarm."""
    places = {name: place for place, name in enumerate(truth.classes)}
    pairs = zip(truth.images, results, strict=True)
    return [_verdict(image, found, places, threshold, rule) for image, found in pairs]


def _verdict(
    image: LabelledImage, found: Detections, places: dict[str, int], threshold: float, rule: Rule
) -> Verdict:
    labels = np.array([places.get(name, -1) for name in found.labels.tolist()], int)
    reported, order = found.scores >= threshold, np.argsort(-found.scores, kind="stable")
    finders, spare = _paired(image, found.boxes, labels, order, rule)
    hits = [place for place, box in finders.items() if reported[box]]
    missed = ~image.ignored
    missed[hits] = False
    spare = spare[reported[spare]]

    # What is left on both sides is matched again, with classes set aside.
    left = replace(image, labels=np.where(missed, 0, -1))
    mistaken, _ = _paired(left, found.boxes, np.zeros_like(labels), spare, rule)
    # VOC's rule can leave a box beside a miss of its own class, which is no confusion.
    mistaken = {place: box for place, box in mistaken.items() if labels[box] != image.labels[place]}
    false_alarms = spare[labels[spare] >= 0].tolist()
    return Verdict(hits, np.flatnonzero(missed).tolist(), false_alarms, finders, mistaken)


def _paired(
    image: LabelledImage, boxes: np.ndarray, labels: np.ndarray, order: np.ndarray, rule: Rule
) -> tuple[dict[int, int], np.ndarray]:
    """Of the boxes in `order`: the one that hit each object, and those that matched nothing."""
    outcomes = match_image(image, boxes[order], labels[order], IOU_THRESHOLDS[:1], rule)[:, 0]
    finders: dict[int, int] = {}
    hits = order[outcomes == HIT]
    for row, pair in sorted(close_objects(image, boxes[hits], labels[hits], LEAST_OVERLAP).items()):
        box, choices = int(hits[row]), rule.choices(image, *pair).tolist()
        finders[next(place for place in choices if place not in finders)] = box
    return finders, order[outcomes == FALSE_ALARM]
