"""The working scale: how far each image is resized before the backbone sees it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sppnet.data import LabelledImage

MOST_PIXELS = 2048 * 2048  # of one view; bounds the backbone's memory
_SMALL_SHARE = 0.05  # the quantile of object sizes that counts as small
_STEPS_PER_OCTAVE = 6  # a coarse ladder, so that editing a few labels keeps the cached maps
_MOST_ZOOM = 4.0
_LARGE_OBJECT = 800  # pixels; a cell at the centre of a larger one cannot see its edges


@dataclass(frozen=True)
class Scale:
    """Either every image gets about the same area, or every image gets the same zoom."""

    side: float  # the geometric mean of a typical image's working width and height
    fixed_zoom: float | None = None

    def zoom(self, size: tuple[int, int]) -> float:
        side = math.sqrt(size[0] * size[1])
        return min(self.fixed_zoom or self.side / side, math.sqrt(MOST_PIXELS) / side)


def choose_scale(images: Sequence[LabelledImage], small_object: float, least_side: float) -> Scale:
    """The scale at which the set's small objects measure `small_object` pixels."""
    boxes = np.concatenate([image.boxes[~image.ignored] for image in images])
    labels = np.concatenate([image.labels[~image.ignored] for image in images])
    sides = np.concatenate([[math.sqrt(i.width * i.height)] * (~i.ignored).sum() for i in images])
    extents = boxes[:, 2:] - boxes[:, :2]
    # A long thin object is as hard to see as its thickness suggests.
    sizes = np.minimum(np.sqrt(extents.prod(1)), 2 * extents.min(1))
    # Crops from one camera or microscope keep their objects' size whatever their own.
    fixed = _spread(sizes, labels) < 0.7 * _spread(sizes / sides, labels) - 0.05
    typical = float(np.median(sides))
    to_typical = np.ones_like(sides) if fixed else typical / sides
    sizes *= to_typical
    # Classes count equally, unless barely present.
    weights = ~_strays(sizes, labels) / np.maximum(np.bincount(labels)[labels], 10)
    small = np.quantile(sizes, _SMALL_SHARE, weights=weights, method="inverted_cdf")
    large = np.quantile(extents.max(1) * to_typical, 0.98)
    # Where the two pull apart, small objects give up at most half of their size.
    zoom = np.clip(_LARGE_OBJECT / large, small_object / small / 2, small_object / small)
    zoom = max(least_side / typical, min(float(zoom), _MOST_ZOOM))
    return Scale(_on_ladder(zoom * typical), _on_ladder(zoom) if fixed else None)


def _strays(sizes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """One or two boxes far smaller than the rest of their class are likely slips of the mouse."""
    medians = np.zeros(labels.max() + 1)
    for label in np.unique(labels):
        medians[label] = np.median(sizes[labels == label])
    tiny = sizes < medians[labels] / 4
    return tiny & (np.bincount(labels, tiny)[labels] <= 2)


def _spread(sizes: np.ndarray, labels: np.ndarray) -> float:
    """The standard deviation of log size within classes."""
    logs = np.log(sizes)
    means = np.bincount(labels, logs) / np.bincount(labels).clip(1)
    return float((logs - means[labels]).std())


def _on_ladder(value: float) -> float:
    return 2 ** (round(math.log2(value) * _STEPS_PER_OCTAVE) / _STEPS_PER_OCTAVE)
