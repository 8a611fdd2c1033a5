"""Choosing the score above which a detection is reported."""

from collections.abc import Sequence

import numpy as np

from sppnet.data.labels import LabelSet
from sppnet.data.results import Detections
from sppnet.metrics.matching import HIT, IGNORED, IOU_THRESHOLDS, match

_CANDIDATES = np.arange(1, 200) / 200
_NEAR_BEST = 0.98


def best_threshold(truth: LabelSet, results: Sequence[Detections]) -> float:
    """The score threshold with the best F1 at IoU 0.5, over all classes; 0.5 if nothing is hit.

    On few images the very best sits against one lucky detection, so this takes the middle of
    the thresholds that come close to it.
    """
    matches = match(truth, results, IOU_THRESHOLDS[:1]).values()
    scores = np.concatenate([found.scores for found in matches])
    outcomes = np.concatenate([found.outcomes[:, 0] for found in matches])
    objects = sum(found.objects.sum() for found in matches)
    hits = _counts_above(scores[outcomes == HIT])
    reported = _counts_above(scores[outcomes != IGNORED])
    f1 = 2 * hits / np.maximum(reported + objects, 1)
    plateau = _CANDIDATES[f1 >= _NEAR_BEST * f1.max()]
    return float(plateau[len(plateau) // 2])


def _counts_above(scores: np.ndarray) -> np.ndarray:
    return len(scores) - np.sort(scores).searchsorted(_CANDIDATES.astype(scores.dtype))
