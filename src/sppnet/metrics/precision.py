"""COCO and VOC average precision, and how far it would move on other images of the same kind."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sppnet.data.labels import LabelSet
from sppnet.data.results import Detections
from sppnet.data.wording import some
from sppnet.errors import InputError
from sppnet.metrics.matching import (
    COCO_RULE,
    FALSE_ALARM,
    HIT,
    IOU_THRESHOLDS,
    VOC_RULE,
    ClassMatches,
    Rule,
    match,
)

_RESAMPLES = 200


@dataclass(frozen=True)
class _Metric:
    rule: Rule
    recalls: np.ndarray | None  # where precision is read; None for every recall that can occur
    notes: tuple[str, ...] = ()


_VOC_NOTE = "VOC's mAP is AP50; AP averages the same rule over IoU 0.5 to 0.95."
METRICS = {
    "coco": _Metric(COCO_RULE, np.linspace(0, 1, 101)),
    "voc07": _Metric(VOC_RULE, np.arange(11) / 10, (_VOC_NOTE,)),
    "voc12": _Metric(VOC_RULE, None, (_VOC_NOTE,)),
}
_COCO = METRICS["coco"]
DETECTION_METRICS = tuple(METRICS)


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


def detection_scores(
    truth: LabelSet, results: Sequence[Detections], metric: str | None = None
) -> DetectionScores:
    """Score `results`, which run parallel to `truth.images`. Classes match by name.

    `metric` is "coco" (the default), "voc07" for VOC's 11-point AP, or "voc12" for its all-point.
    """
    if (method := METRICS.get(metric or "coco")) is None:
        raise InputError(f"metric {metric!r}: choose from {', '.join(METRICS)}")
    notes = method.notes
    found = {name for result in results for name in result.labels.tolist()}
    if unknown := sorted(found.difference(truth.classes)):
        notes += (f"Not among the labels' classes, so not scored: {some(unknown, 8)}.",)
    return replace(_scores(truth, results, method), notes=notes)


def coco_scores(truth: LabelSet, results: Sequence[Detections]) -> DetectionScores:
    return _scores(truth, results, _COCO)


def _scores(truth: LabelSet, results: Sequence[Detections], metric: _Metric) -> DetectionScores:
    once = np.ones((1, len(results)), np.int64)
    matches = _classes_with_objects(truth, results, metric)
    aps = {name: _average_precisions(found, once, metric)[0] for name, found in matches.items()}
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
    matches = _classes_with_objects(truth, results, _COCO).values()
    count = len(results)
    draws = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    draws = np.vstack([np.ones(count, np.int64), draws])
    aps = np.array([_average_precisions(found, draws, _COCO).mean(axis=1) for found in matches])
    aps = aps[:, ~np.isnan(aps).all(axis=0)]  # a draw of only empty images has no AP
    measured, *resampled = np.nanmean(aps, axis=0)
    low, high = (2 * measured - np.quantile(resampled, [0.975, 0.025])).clip(0, 1)
    return float(min(low, measured)), float(max(high, measured))


def _classes_with_objects(
    truth: LabelSet, results: Sequence[Detections], metric: _Metric
) -> dict[str, ClassMatches]:
    matches = match(truth, results, rule=metric.rule)
    matches = {name: m for name, m in matches.items() if m.objects.any() or m.lost}
    if not matches:
        raise InputError(f"{truth.source}: no objects to score, other than difficult or crowd ones")
    return matches


def _headline(aps: np.ndarray) -> tuple[float, float, float]:
    return float(aps.mean()), float(aps[0]), float(aps[5])


def _average_precisions(found: ClassMatches, draws: np.ndarray, metric: _Metric) -> np.ndarray:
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
        recalls = np.arange(1, objects + 1) / objects if metric.recalls is None else metric.recalls
        reached = np.array([recall.searchsorted(recalls) for recall in hits / objects])
        ap[:] = np.take_along_axis(envelope, reached, axis=1).mean(axis=1)
    return aps
