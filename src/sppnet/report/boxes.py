"""The findings of detectors and localisers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sppnet.data import Detections, LabelledImage, LabelSet
from sppnet.metrics.curves import precision_curve
from sppnet.metrics.matching import IOU_THRESHOLDS, match, overlaps_with
from sppnet.metrics.verdicts import rule_of, verdicts
from sppnet.report.causes import Scene
from sppnet.report.findings import Findings, Gallery, worst

_CURVE_OVERLAPS = IOU_THRESHOLDS[[0, 5]]  # those of AP50 and AP75


def detection_findings(
    truth: LabelSet, results: Sequence[Detections], metric: str | None, threshold: float
) -> Findings:
    rule, objects = rule_of(metric), truth.objects()
    curves = {
        name: [precision_curve(outcomes, objects[name]) for outcomes in found.outcomes.T]
        for name, found in match(truth, results, _CURVE_OVERLAPS, rule).items()
        if objects[name]
    }
    judged = zip(truth.images, results, verdicts(truth, results, threshold, rule), strict=True)
    scenes = [Scene(index, truth.classes, *one, threshold) for index, one in enumerate(judged)]

    confusion = {name: Counter[str]() for name in curves}
    false_alarms, imagined = Counter[str](), Counter[str]()
    for scene in scenes:
        verdict, said = scene.verdict, scene.found.labels.tolist()
        for place in verdict.hits:
            confusion[scene.name(place)][scene.name(place)] += 1
        for place, box in verdict.mistaken.items():
            confusion[scene.name(place)][said[box]] += 1
        false_alarms.update(said[box] for box in verdict.false_alarms)
        imagined.update(said[box] for box in {*verdict.false_alarms} - {*verdict.mistaken.values()})
    hits = Counter({name: row[name] for name, row in confusion.items()})
    unseen = Counter({name: objects[name] - row.total() for name, row in confusion.items()})

    misses = [(s.merit(place), s.index, place) for s in scenes for place in s.verdict.misses]
    alarms = [(-s.found.scores[b], s.index, b) for s in scenes for b in s.verdict.false_alarms]
    galleries = {
        "misses": Gallery(len(misses), [scenes[i].miss(place) for i, place in worst(misses)]),
        "false alarms": Gallery(len(alarms), [scenes[i].false_alarm(b) for i, b in worst(alarms)]),
    }
    return Findings(
        "detection", threshold, curves, hits, false_alarms, confusion, galleries, unseen, imagined
    )


def localization_findings(truth: LabelSet, results: Sequence[Detections]) -> Findings:
    """Top-1 localisation is detection with one box an image, and one object of each class."""
    guesses = [_first_guess(found) for found in results]
    images = tuple(map(_nearest_objects, truth.images, guesses))
    classes = tuple(dict.fromkeys([*truth.classes, *results[0].classes]))  # any guess can be wrong
    found = detection_findings(replace(truth, images=images, classes=classes), guesses, None, 0)
    curves = {name: both[:1] for name, both in found.curves.items()}
    return replace(found, kind="localisation", curves=curves)


def _first_guess(found: Detections) -> Detections:
    best = np.argsort(-found.scores, kind="stable")[:1]
    return replace(
        found, boxes=found.boxes[best], scores=found.scores[best], labels=found.labels[best]
    )


def _nearest_objects(image: LabelledImage, guess: Detections) -> LabelledImage:
    """Of each class, the object that the guess fits best. It counts if any of its class does."""
    order = np.argsort(-overlaps_with(guess.boxes, image).sum(0), kind="stable")
    labels, first = np.unique(image.labels[order], return_index=True)
    kept, ignored = order[first], ~np.isin(labels, image.labels[~image.ignored])
    return replace(
        image, boxes=image.boxes[kept], labels=labels, ignored=ignored, crowd=image.crowd[kept]
    )
