"""Mistakes as small pictures, cut around their boxes."""

import base64
import io
import os
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from sppnet.data import LabelledImage, LabelSet
from sppnet.data.crops import Crop
from sppnet.data.depth import ValueRange
from sppnet.data.drawing import fitted
from sppnet.data.images import load_crops, measure_value_range
from sppnet.report.findings import Mistake

_SIDE = 360
_CONTEXT = 2.5  # a crop is this many times as wide as what it is about
_LEAST_CROP = 64


class Picture(NamedTuple):
    mistake: Mistake
    file: str
    crop: Crop
    address: str  # the pixels, as a data: URL


def pictures_of(
    mistakes: Sequence[Mistake], truth: LabelSet, value_range: ValueRange | None
) -> list[Picture]:
    """Each image is decoded once, at no more detail than its crops need."""
    by_image, pictures = defaultdict(list), {}
    for place, mistake in enumerate(mistakes):
        by_image[mistake.image].append(place)
    value_range = value_range or measure_value_range(truth.images[i].path for i in by_image)
    # The page may be passed on, so it names no folder that all the images share.
    root = os.path.commonpath([image.path.absolute().parent for image in truth.images])
    for index, places in by_image.items():
        image = truth.images[index]
        file = image.path.absolute().relative_to(root).as_posix()
        crops = [_crop(mistakes[place], image) for place in places]
        for row, pixels in load_crops(image.path, crops, value_range):
            pictures[places[row]] = Picture(mistakes[places[row]], file, crops[row], _url(pixels))
    return [pictures[place] for place in range(len(mistakes))]


def _crop(mistake: Mistake, image: LabelledImage) -> Crop:
    """A square around the boxes, moved and cut to lie in the image; with no boxes, all of it."""
    size = np.array([image.width, image.height])
    boxes = [box for box in (mistake.label, mistake.box) if box is not None]
    corners = np.reshape(boxes or [np.r_[0, 0, size]], (-1, 2)).clip(0, size)
    low, high = corners.min(0), corners.max(0)
    extent = np.minimum(max(_LEAST_CROP, round(_CONTEXT * (high - low).max())), size)
    start = ((low + high - extent) / 2).round().clip(0, size - extent).astype(int)
    shown = fitted(tuple(extent.tolist()), min(_SIDE, int(extent.max())))
    return Crop((*start.tolist(), *(start + extent).tolist()), shown)


def _url(pixels: Image.Image) -> str:
    pixels.save(file := io.BytesIO(), "JPEG", quality=80)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
