"""The working scale: how far each image is resized before the backbone sees it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sppnet.data import LabelledImage
from sppnet.features.tiles import WHOLE_SIDE

MOST_PIXELS = WHOLE_SIDE**2  # of a view that takes one pass
_SMALL_SHARE = 0.05  # the quantile of object sizes that counts as small
_STEPS_PER_OCTAVE = 6  # a coarse ladder, so that editing a few labels keeps the cached maps
MOST_ZOOM = 4.0
_LARGE_OBJECT = 800  # pixels; a cell at the centre of a larger one cannot see its edges
_CAMERA_PIXELS = 210_000_000  # no photograph has more, so a larger image is many scenes
_FAMILIAR = 1.25  # how far past the training images' sides an image is still one of their kind
_LEAST_RATIO = 1.9  # between two zooms that are worth telling apart
_SURVEYED, _FRAMED = 0.1, 0.33  # an object's usual share of the image's side: see `Labelled`


@dataclass(frozen=True)
class Labelled:
    """The sizes that a model was trained on. A side is the geometric mean of width and height."""

    least_side: float  # of the images, in their own pixels
    typical_side: float
    most_side: float
    # The median object's share of its image's side. Small objects are scattered over a scene that
    # could go on, as from the air; large ones are what the picture was framed around.
    object_share: float
    large_object: float  # its length at the working scale


@dataclass(frozen=True)
class Scale:
    """Either every image gets about the same area, or every image gets the same zoom."""

    side: float  # the geometric mean of a typical image's working width and height
    fixed_zoom: float | None = None
    labelled: Labelled | None = None  # the first model files lack it

    @classmethod
    def restored(cls, stored: dict[str, Any]) -> "Scale":
        side, zoom = stored["side"], stored["fixed_zoom"]
        if labelled := stored.get("labelled"):
            return cls(side, zoom, Labelled(**labelled))
        shrunk = min(1, WHOLE_SIDE / side)  # such a model learnt from no larger view
        return cls(side * shrunk, zoom and zoom * shrunk)

    @property
    def surveys(self) -> bool:
        return self.labelled is not None and self.labelled.object_share < _SURVEYED

    def zoom(self, size: tuple[int, int]) -> float:
        """For an image that shows about as much as the training images do."""
        side = math.sqrt(size[0] * size[1])
        return self.fixed_zoom or min(self.side / side, max(WHOLE_SIDE / side, 2 * MOST_ZOOM))

    def zooms(self, size: tuple[int, int]) -> list[float]:
        """For any image: one zoom, or two, smaller first, if only its content can decide.

        An image of an unfamiliar size may be the usual scene in more or fewer pixels. Or it may be
        more or less of the world, with objects of the size that they were labelled at.
        """
        zoom, known, pixels = self.zoom(size), self.labelled, size[0] * size[1]
        if self.fixed_zoom:
            return [zoom]
        if known is None:
            return [1.0 if pixels > _CAMERA_PIXELS else zoom]
        as_labelled, side = self.side / known.typical_side, math.sqrt(pixels)
        if side > max(_FAMILIAR * known.most_side, _LEAST_RATIO * known.typical_side):
            if pixels > _CAMERA_PIXELS:
                return [as_labelled]
            return [zoom, as_labelled] if known.object_share < _FRAMED else [zoom]
        small = side < min(known.least_side / _FAMILIAR, known.typical_side / _LEAST_RATIO)
        return [as_labelled, zoom] if small and self.surveys else [zoom]


def choose_scale(images: Sequence[LabelledImage], small_object: float, least_side: float) -> Scale:
    """The scale at which the set's small objects measure `small_object` pixels."""
    boxes = np.concatenate([image.boxes[~image.ignored] for image in images])
    labels = np.concatenate([image.labels[~image.ignored] for image in images])
    sides = np.concatenate([[math.sqrt(i.width * i.height)] * (~i.ignored).sum() for i in images])
    extents = boxes[:, 2:] - boxes[:, :2]
    # A long thin object is as hard to see as its thickness suggests.
    sizes = np.minimum(np.sqrt(extents.prod(1)), 2 * extents.min(1))
    in_pixels, as_shares = _spread(sizes, labels), _spread(sizes / sides, labels)
    typical, share = float(np.median(sides)), float(np.median(sizes / sides))
    # Crops from one camera or microscope keep their objects' size whatever their own. So do large
    # images whose objects are too small for one pass, unless the labels say otherwise.
    mosaics = min(typical, small_object / _small(sizes / sides, labels)) > WHOLE_SIDE
    fixed = _clearly_less(in_pixels, as_shares) or (
        mosaics and not _clearly_less(as_shares, in_pixels)
    )
    to_typical = np.ones_like(sides) if fixed else typical / sides
    small = _small(sizes * to_typical, labels)
    large = np.quantile(extents.max(1) * to_typical, 0.98)
    # Where the two pull apart, small objects give up at most half of their size.
    zoom = np.clip(_LARGE_OBJECT / large, small_object / small / 2, small_object / small)
    zoom = max(least_side / typical, min(float(zoom), MOST_ZOOM))
    seen = [math.sqrt(image.width * image.height) for image in images]
    labelled = Labelled(min(seen), typical, max(seen), share, float(large * zoom))
    return Scale(_on_ladder(zoom * typical), _on_ladder(zoom) if fixed else None, labelled)


def _small(sizes: np.ndarray, labels: np.ndarray) -> float:
    # Classes count equally, unless barely present.
    weights = ~_strays(sizes, labels) / np.maximum(np.bincount(labels)[labels], 10)
    return float(np.quantile(sizes, _SMALL_SHARE, weights=weights, method="inverted_cdf"))


def _clearly_less(spread: float, other: float) -> bool:
    return spread < 0.7 * other - 0.05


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
