"""Scoring detections against labels."""

from sppnet.metrics.precision import (
    DETECTION_METRICS,
    ClassScores,
    DetectionScores,
    ap_interval,
    coco_scores,
    detection_scores,
)
from sppnet.metrics.threshold import best_threshold

__all__ = [
    "DETECTION_METRICS",
    "ClassScores",
    "DetectionScores",
    "ap_interval",
    "best_threshold",
    "coco_scores",
    "detection_scores",
]
