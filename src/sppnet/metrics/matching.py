"""Deciding which detections are hits, by COCO's or VOC's rule, with no cap on their number."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sppnet.data.labels import LabelledImage, LabelSet
from sppnet.data.results import Detections
from sppnet.errors import InputError

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
FALSE_ALARM, HIT, IGNORED = 0, 1, 2

_BOXES_AT_ONCE = 256


@dataclass(frozen=True)
class ClassMatches:
    """One class's detections in all the images, best first."""

    scores: np.ndarray  # (D,)
    images: np.ndarray  # (D,) the place of each one's image
    outcomes: np.ndarray  # (D, thresholds) FALSE_ALARM, HIT or IGNORED
    objects: np.ndarray  # (images,) how many there are to find
    lost: int  # and how many more in images that could not be read


@dataclass(frozen=True)
class Rule:
    """How a detection is given an object."""

    # Of the objects near it, with their overlaps: those that it may take, in order of preference.
    choices: Callable[[LabelledImage, np.ndarray, np.ndarray], np.ndarray]
    difficult_is_taken_once: bool


def _any_free_object(image: LabelledImage, near: np.ndarray, overlaps: np.ndarray) -> np.ndarray:
    """Objects that count come before ignored ones; of equals, COCO takes the last."""
    return near[np.lexsort((overlaps, ~image.ignored[near]))[::-1]]


def _closest_object(image: LabelledImage, near: np.ndarray, overlaps: np.ndarray) -> np.ndarray:
    """VOC allows no second choice. It has no crowds, which stay a last resort."""
    near = near[np.argsort(-overlaps, kind="stable")]
    crowd = image.crowd[near]
    return np.concatenate([near[~crowd][:1], near[crowd]])


COCO_RULE = Rule(_any_free_object, difficult_is_taken_once=True)
VOC_RULE = Rule(_closest_object, difficult_is_taken_once=False)


def match(
    truth: LabelSet,
    results: Sequence[Detections],
    thresholds: np.ndarray = IOU_THRESHOLDS,
    rule: Rule = COCO_RULE,
) -> dict[str, ClassMatches]:
    """Match `results`, which run parallel to `truth.images`, for each of the labels' classes."""
    _check_comparable(truth, results)
    places = {name: place for place, name in enumerate(truth.classes)}
    objects = np.zeros((len(results), len(places)), np.int64)
    columns = []
    for index, (image, found) in enumerate(zip(truth.images, results, strict=True)):
        order = np.argsort(-found.scores, kind="stable")
        labels = np.array([places.get(name, -1) for name in found.labels[order].tolist()], int)
        outcomes = match_image(image, found.boxes[order], labels, thresholds, rule)
        columns.append((found.scores[order], np.full(len(order), index), labels, outcomes))
        objects[index] = np.bincount(image.labels[~image.ignored], minlength=len(places))
    scores, images, labels, outcomes = map(np.concatenate, zip(*columns, strict=True))
    order = np.argsort(-scores, kind="stable")
    matches = {}
    for name, place in places.items():
        rows = order[labels[order] == place]
        matches[name] = ClassMatches(
            scores[rows], images[rows], outcomes[rows], objects[:, place], truth.lost.get(name, 0)
        )
    return matches


def _check_comparable(truth: LabelSet, results: Sequence[Detections]) -> None:
    if not truth.images:
        raise InputError(f"{truth.source}: no images to score")
    known = {name for found in results for name in found.classes}
    if known and known.isdisjoint(truth.classes):
        raise InputError(
            f"{truth.source}: none of its classes ({', '.join(truth.classes[:10])}) "
            f"is one of the model's ({', '.join(sorted(known)[:10])})"
        )


def match_image(
    image: LabelledImage, boxes: np.ndarray, labels: np.ndarray, thresholds: np.ndarray, rule: Rule
) -> np.ndarray:
    """Each box, best first, takes its first choice among the free objects of its class."""
    outcomes = np.full((len(boxes), len(thresholds)), FALSE_ALARM, np.int8)
    free = np.ones((len(thresholds), len(image.boxes)), bool)
    reusable = image.crowd if rule.difficult_is_taken_once else image.ignored
    for row, (near, overlaps) in sorted(close_objects(image, boxes, labels, thresholds[0]).items()):
        choices = rule.choices(image, near, overlaps)
        fits = free[:, choices] & (overlaps[near.searchsorted(choices)] >= thresholds[:, None])
        levels = np.flatnonzero(fits.any(axis=1))
        taken = choices[fits.argmax(axis=1)[levels]]
        free[levels, taken] = reusable[taken]
        outcomes[row, levels] = np.where(image.ignored[taken], IGNORED, HIT)
    return outcomes


def close_objects(
    image: LabelledImage, boxes: np.ndarray, labels: np.ndarray, least: float
) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """For each box that has any, the objects of its class that it overlaps enough, and how much."""
    found = {}
    for rows, objects, overlaps in _overlaps_in_strips(boxes, image):
        close = (overlaps >= least) & (labels[rows, None] == image.labels[objects])
        for place in np.flatnonzero(close.any(axis=1)):
            found[int(rows[place])] = objects[close[place]], overlaps[place, close[place]]
    return found


def _overlaps_in_strips(
    boxes: np.ndarray, image: LabelledImage
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Some boxes, the objects within their reach, and their overlaps. Huge images need this."""
    order = np.argsort(boxes[:, 0])
    for start in range(0, len(order), _BOXES_AT_ONCE):
        rows = order[start : start + _BOXES_AT_ONCE]
        left, right = boxes[rows, 0].min(), boxes[rows, 2].max()
        objects = np.flatnonzero((image.boxes[:, 2] > left) & (image.boxes[:, 0] < right))
        strip = replace(image, boxes=image.boxes[objects], crowd=image.crowd[objects])
        yield rows, objects, overlaps_with(boxes[rows], strip)


def overlaps_with(boxes: np.ndarray, image: LabelledImage) -> np.ndarray:
    """(D, K) IoU, or for a crowd the share of the box that lies inside it."""
    x0, y0, x1, y1 = boxes.astype(np.float64).T[:, :, None]
    left, top, right, bottom = image.boxes.astype(np.float64).T
    widths = (np.minimum(x1, right) - np.maximum(x0, left)).clip(0)
    shared = widths * (np.minimum(y1, bottom) - np.maximum(y0, top)).clip(0)
    areas = (x1 - x0) * (y1 - y0)
    unions = np.where(image.crowd, areas, areas + (right - left) * (bottom - top) - shared)
    return np.divide(shared, unions, out=np.zeros_like(shared), where=shared > 0)
