"""Scoring detections against labels."""

from sppnet.metrics.precision import ClassScores, DetectionScores, ap_interval, coco_scores
from sppnet.metrics.threshold import best_threshold

__all__ = ["ClassScores", "DetectionScores", "ap_interval", "best_threshold", "coco_scores"]
