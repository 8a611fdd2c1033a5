"""Large images with true labels, made by setting labelled images side by side."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyvips

from sppnet.data import LabelledImage, LabelSet, load_image


def shelved(images: Sequence[LabelledImage]) -> tuple[np.ndarray, LabelledImage]:
    """The pixels and labels of a roughly square mosaic: rows of images, tallest first."""
    area = sum(image.width * image.height for image in images)
    width = max(round(1.1 * math.sqrt(area)), *(image.width for image in images))
    images = sorted(images, key=lambda image: -image.height)
    corners, x, top, bottom = [], 0, 0, 0
    for image in images:
        if x + image.width > width:
            x, top = 0, bottom
        corners.append((x, top))
        x, bottom = x + image.width, max(bottom, top + image.height)
    width = max(x + image.width for image, (x, _) in zip(images, corners, strict=True))
    pixels = np.full((bottom, width, 3), 110, np.uint8)
    for image, (x, y) in zip(images, corners, strict=True):
        pixels[y : y + image.height, x : x + image.width] = load_image(image.path)
    return pixels, _placed(images, corners, width, bottom)


def write_mosaic(labels: LabelSet, path: Path, side: int | None = None) -> LabelSet:
    """Save all the images as one, repeated or cut to a square of `side` if that is given."""
    pixels, image = shelved(labels.images)
    picture = pyvips.Image.new_from_array(pixels, interpretation="srgb")
    if side:
        xs, ys = range(0, side, image.width), range(0, side, image.height)
        corners = [(x, y) for x in xs for y in ys]
        picture = picture.replicate(len(xs), len(ys)).crop(0, 0, side, side)
        image = _placed([image] * len(corners), corners, side, side)
    tiff = {"tile": True, "compression": "jpeg", "bigtiff": True} if path.suffix == ".tif" else {}
    picture.write_to_file(path, Q=90, **tiff)
    return replace(labels, images=(replace(image, path=path),))


def _placed(
    images: Sequence[LabelledImage], corners: Sequence[tuple[int, int]], width: int, height: int
) -> LabelledImage:
    """Objects that the edge cuts are ignored."""
    boxes = np.vstack([i.boxes + np.tile(c, 2) for i, c in zip(images, corners, strict=True)])
    labels, ignored, crowd = (
        np.concatenate([getattr(image, name) for image in images])
        for name in ("labels", "ignored", "crowd")
    )
    clipped = boxes.clip(0, (width, height) * 2).astype(np.float32)
    ignored |= (abs(clipped - boxes) > 1).any(1)
    shown = (clipped[:, 2:] > clipped[:, :2]).all(1)
    fields = (part[shown] for part in (clipped, labels, ignored, crowd))
    return LabelledImage(Path(), width, height, *fields, id=0)
