"""Which parts of an image get a vector, and the size at which the network sees it."""

import math
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from sppnet.errors import InputError
from sppnet.features.views import View

_LEVELS = (0.7, 0.47, 0.3, 0.19)  # a region's side, over the side of a square of the image's area
_STEP = 0.62  # between neighbours, over their side
_MOST_ELONGATED = 64  # a longer strip is squeezed, which bounds the network's work


def filling_view(size: tuple[int, int], side: int, multiple: int) -> View:
    """About `side` squared pixels, stretched to fill the canvas: a margin would be matched too."""
    stretch = math.sqrt(np.clip(size[0] / size[1], 1 / _MOST_ELONGATED, _MOST_ELONGATED))
    width, height = (max(1, round(side * s / multiple)) * multiple for s in (stretch, 1 / stretch))
    return View(size, (width, height), 0, (0, 0), (width, height))


def pyramid(view: View) -> np.ndarray:
    """(K, 4) boxes in the image's pixels: the whole of it, then overlapping squares."""
    canvas = np.array(view.canvas)
    boxes = [[0, 0, *canvas]]
    for level in _LEVELS:
        extent = np.minimum(level * math.sqrt(canvas.prod()), canvas)
        spare = canvas - extent
        counts = 1 + np.round(spare / (_STEP * extent)).astype(int)
        xs, ys = (
            np.linspace(0, room, count) if count > 1 else [room / 2]
            for room, count in zip(spare, counts, strict=True)
        )
        boxes += [[x, y, x + extent[0], y + extent[1]] for y, x in product(ys, xs)]
    return view.to_image(np.array(boxes))


def checked_boxes(boxes: ArrayLike | None, size: tuple[int, int]) -> np.ndarray:
    """A caller's boxes as (K, 4), clipped to the image. None is the whole image."""
    if boxes is None:
        return np.array([[0, 0, *size]], float)
    try:
        given = np.array(boxes.tolist() if hasattr(boxes, "tolist") else boxes, float)
    except (TypeError, ValueError) as error:
        raise InputError("boxes: each must be four numbers, x0, y0, x1, y1") from error
    if given.size and (given.ndim not in (1, 2) or given.shape[-1] != 4):
        raise InputError(f"boxes: must have the shape (K, 4), not {given.shape}")
    given = given.reshape(-1, 4)
    clipped = given.clip(0, size * 2)
    for cause, sound in (
        ("is not finite", np.isfinite(given)),
        ("needs x0 < x1 and y0 < y1", given[:, :2] < given[:, 2:]),
        (f"lies outside the {size[0]}x{size[1]} image", clipped[:, :2] < clipped[:, 2:]),
    ):
        for row in np.flatnonzero(~sound.all(1)):
            place = f" in row {row}" if len(given) > 1 else ""
            raise InputError(f"box {','.join(f'{v:g}' for v in given[row])}{place}: {cause}")
    return clipped
