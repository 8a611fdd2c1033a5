"""Whole jobs, composed of the layers below."""

from sppnet.tasks.detect.model import Detector, load
from sppnet.tasks.detect.training import train

__all__ = ["Detector", "load", "train"]
