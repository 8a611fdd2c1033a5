"""COCO average precision, and how far it would move on other images of the same kind."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sppnet.data.labels import LabelSet
from sppnet.data.results import Detections
from sppnet.errors import InputError
from sppnet.metrics.matching import FALSE_ALARM, HIT, IOU_THRESHOLDS, ClassMatches, match

_RECALLS = np.linspace(0, 1, 101)
_RESAMPLES = 200


@dataclass(frozen=True)
class ClassScores:
    ap: float  # the mean over IoU thresholds 0.5, 0.55, ... 0.95
    ap50: float
    ap75: float
    objects: int


@dataclass(frozen=True)
class DetectionScores:
    """Means over the classes that have objects to find, and the figures of each."""

    ap: float
    ap50: float
    ap75: float
    per_class: dict[str, ClassScores]
    notes: tuple[str, ...] = ()  # what a reader of these figures should know


def coco_scores(truth: LabelSet, results: Sequence[Detections]) -> DetectionScores:
    """Score `results`, which run parallel to `truth.images`. Classes match by name."""
    once = np.ones((1, len(results)), np.int64)
    matches = _classes_with_objects(truth, results)
    aps = {name: _average_precisions(found, once)[0] for name, found in matches.items()}
    per_class = {
        name: ClassScores(*_headline(aps[name]), int(found.objects.sum()) + found.lost)
        for name, found in matches.items()
    }
    return DetectionScores(*_headline(np.mean(list(aps.values()), axis=0)), per_class)


def ap_interval(
    truth: LabelSet, results: Sequence[Detections], *, seed: int = 0
) -> tuple[float, float]:
    """A 95% interval for AP, from resampling the images with replacement.

    AP runs high on few objects, and higher again on their resamples. Reflecting the resamples
    about the measured AP (the basic bootstrap) takes that bias off instead of adding it twice.
    """
    matches = _classes_with_objects(truth, results).values()
    count = len(results)
    draws = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    draws = np.vstack([np.ones(count, np.int64), draws])
    aps = np.array([_average_precisions(found, draws).mean(axis=1) for found in matches])
    aps = aps[:, ~np.isnan(aps).all(axis=0)]  # a draw of only empty images has no AP
    measured, *resampled = np.nanmean(aps, axis=0)
    low, high = (2 * measured - np.quantile(resampled, [0.975, 0.025])).clip(0, 1)
    return float(min(low, measured)), float(max(high, measured))


def _classes_with_objects(
    truth: LabelSet, results: Sequence[Detections]
) -> dict[str, ClassMatches]:
    matches = {name: m for name, m in match(truth, results).items() if m.objects.any() or m.lost}
    if not matches:
        raise InputError(f"{truth.source}: no objects to score, other than difficult or crowd ones")
    return matches


def _headline(aps: np.ndarray) -> tuple[float, float, float]:
    return float(aps.mean()), float(aps[0]), float(aps[5])


def _average_precisions(found: ClassMatches, draws: np.ndarray) -> np.ndarray:
    """(draws, thresholds) AP, where `draws` (draws, images) says how often each image counts."""
    # The curve only has corners at matched detections; the many others just add false alarms.
    rows = np.flatnonzero((found.outcomes != FALSE_ALARM).any(axis=1))
    hit, matched = found.outcomes[rows].T == HIT, found.outcomes[rows].T != FALSE_ALARM
    aps = np.full((len(draws), len(IOU_THRESHOLDS)), np.nan)
    for ap, copies in zip(aps, draws, strict=True):
        objects = copies @ found.objects + found.lost
        if not objects:
            continue
        weights = copies[found.images]
        hits = (hit * weights[rows]).cumsum(axis=1)  # (thresholds, rows)
        false_alarms = weights.cumsum()[rows] - (matched * weights[rows]).cumsum(axis=1)
        precision = np.zeros((len(hits), len(rows) + 1))  # 0 beyond the last recall reached
        precision[:, :-1] = hits / np.maximum(hits + false_alarms, 1)
        envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
        reached = np.array([recall.searchsorted(_RECALLS) for recall in hits / objects])
        ap[:] = np.take_along_axis(envelope, reached, axis=1).mean(axis=1)
    return aps
