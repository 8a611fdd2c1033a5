"""The rectangles that a back end reduces."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from torch import Tensor

from sppnet.pooling.rules import adaptive, check_rule_fits, rule_for
from sppnet.pooling.windows import clip_windows

IMAGE, X0, Y0, X1, Y1 = range(5)
_MOST_KEPT = 1024  # images in a batch whose plan is small enough to keep


@dataclass(frozen=True, eq=False)
class Bins:
    """Checked spans and how to cut them. Every bin holds a real cell of its map."""

    spans: np.ndarray  # (K, 5) float64: image, x0, y0, x1, y1; whole cells unless mode is area
    sides: tuple[int, ...]
    mode: str
    rule: Callable
    reused: bool  # whether later calls get this same object, and work on it should be kept

    @property
    def nested(self) -> bool:
        """Whether a level can be made from the bins of any level that is a multiple of it."""
        return self.mode == "area" or (self.mode == "max" and self.rule is adaptive)


@lru_cache(maxsize=64)
def map_bins(shape: tuple[int, ...], sides: tuple[int, ...], mode: str, rule: str) -> Bins:
    images, _, height, width = shape
    for place, n in enumerate(sides):
        check_rule_fits(rule, shape[2 + place % 2], n)
    spans = np.array([[0, 0, 0, width, height]], np.float64).repeat(images, 0)
    spans[:, IMAGE] = np.arange(images)
    return Bins(spans, sides, mode, rule_for(mode, rule), reused=images <= _MOST_KEPT)


def window_bins(
    shape: tuple[int, ...], windows: Tensor, index: Tensor | None, sides: tuple[int, ...], mode: str
) -> Bins:
    spans = clip_windows(windows, index, _sizes(shape), outward=mode != "area")
    return Bins(spans, sides, mode, rule_for(mode, "adaptive"), reused=False)


@lru_cache(maxsize=64)
def _sizes(shape: tuple[int, ...]) -> np.ndarray:
    return np.array([shape[2:]], np.int64).repeat(shape[0], 0)
