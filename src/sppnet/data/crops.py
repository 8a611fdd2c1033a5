"""Cutting resized regions out of an image that arrives as strips, holding only a band of it."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from sppnet.data.depth import ValueRange, on_white
from sppnet.data.orientation import stored_boxes, turned, upright
from sppnet.data.streams import Stream

_MOST_REDUCTION = 64


class Crop(NamedTuple):
    box: tuple[float, float, float, float]  # in upright pixels
    size: tuple[int, int]  # the width and height that it is resized to


def reduction(crops: Sequence[Crop]) -> int:
    """The whole factor by which the image can shrink and still have each crop's detail."""
    least = min(min((x1 - x0) / w, (y1 - y0) / h) for (x0, y0, x1, y1), (w, h) in crops)
    return max(1, min(int(least + 1e-6), _MOST_REDUCTION))


def crops_of_stream(
    stream: Stream, crops: Sequence[Crop], value_range: ValueRange | None
) -> Iterator[tuple[int, Image.Image]]:
    """Each crop's place in `crops` and its pixels, in the order in which the file holds them."""
    most = reduction(crops)
    decoded = stream.quick_shrink(most)
    rest = most // decoded
    band = _Band(_reduced(strip, rest) for strip in stream.strips(value_range, decoded, rest))
    boxes = stored_boxes(np.array([crop.box for crop in crops]), stream.size, stream.orientation)
    boxes = boxes / (decoded * rest)
    sizes = np.array([turned(crop.size, stream.orientation) for crop in crops])
    # The filter reads this far outside a box, so that neighbouring crops join without a seam.
    reach = np.tile((boxes[:, 2:] - boxes[:, :2]) / sizes + 2, 2) * [-1, -1, 1, 1]
    limits = [math.ceil(side // decoded / rest) for side in stream.size] * 2
    windows = (boxes + reach).round().clip(0, limits).astype(int)
    boxes = boxes.clip(0, limits) - np.tile(windows[:, :2], 2)
    for place in np.argsort(windows[:, 1], kind="stable").tolist():
        picture = Image.fromarray(band.window(*windows[place]))
        picture = picture.resize(
            tuple(sizes[place]), Image.Resampling.BILINEAR, tuple(boxes[place])
        )
        yield place, upright(picture, stream.orientation).convert("RGB")


def _reduced(strip: np.ndarray, factor: int) -> np.ndarray:
    if factor == 1 and strip.shape[2:] in ((), (3,)):
        return strip
    return np.asarray(on_white(Image.fromarray(strip)).reduce(factor))


class _Band:
    """The rows that are still needed. No window may start above the one before it."""

    def __init__(self, strips: Iterator[np.ndarray]) -> None:
        self._strips = strips
        self._held: deque[tuple[int, np.ndarray]] = deque()  # each strip with its first row
        self._bottom = 0

    def window(self, left: int, top: int, right: int, bottom: int) -> np.ndarray:
        while self._held and self._held[0][0] + len(self._held[0][1]) <= top:
            self._held.popleft()
        while self._bottom < bottom:
            strip = next(self._strips)
            if self._bottom + len(strip) > top:
                self._held.append((self._bottom, strip))
            self._bottom += len(strip)
        return np.concatenate(
            [strip[max(0, top - y) : max(0, bottom - y), left:right] for y, strip in self._held]
        )
