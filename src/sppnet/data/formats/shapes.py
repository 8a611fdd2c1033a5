"""What LabelMe and CVAT share: shapes of many kinds, and classes given to whole images."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from sppnet.data.labels import Problem
from sppnet.data.sources import WHOLE_IMAGE, RawImage, RawLabels, RawObject, numbered_classes


@dataclass
class Drawn:
    """An image, with what was marked on it apart from its boxes."""

    image: RawImage
    tags: list[str] = field(default_factory=list)
    boxless: list[str] = field(default_factory=list)  # such as "a point of cat"


def enclosing(points: ArrayLike) -> list[float]:
    """The box around x, y pairs, or NaNs for the repairs to count if there is no pair."""
    xy = np.array(points, float).reshape(-1, 2)
    return [*xy.min(axis=0), *xy.max(axis=0)] if len(xy) else [np.nan] * 4


def gather(drawn: Sequence[Drawn], problems: Sequence[Problem] = ()) -> RawLabels:
    """The boxes of a set, or its tags if it has only those."""
    boxed = any(d.image.objects for d in drawn) or not any(d.tags for d in drawn)
    left_out = [
        Problem("Left out {} with no box", "shape", d.image.path, shape)
        for d in drawn
        for shape in d.boxless
    ]
    for d in () if boxed else drawn:
        d.image.objects = [RawObject(tag, WHOLE_IMAGE) for tag in d.tags]
        d.image.relative = True
    images = [d.image for d in drawn]
    return RawLabels(images, numbered_classes(images), boxed=boxed, problems=[*problems, *left_out])
