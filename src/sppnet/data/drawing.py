"""Drawing captioned boxes on a picture."""

import colorsys
import math
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sppnet.data.depth import ValueRange
from sppnet.data.images import ImageLike, load_image
from sppnet.errors import InputError

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont
FontFile = str | os.PathLike[str] | None

# Pillow's own font has little beyond ASCII. These come with macOS, Windows and Linux desktops.
_WIDE_FONTS = ("Arial Unicode.ttf", "msyh.ttc", "NotoSansCJK-Regular.ttc", "DejaVuSans.ttf")
_SMALLEST_TEXT = 12
_GOLDEN_RATIO = 0.618034  # steps of hue that keep any number of classes apart


def draw_boxes(
    picture: Image.Image,
    boxes: np.ndarray,
    captions: Sequence[str],
    classes: Sequence[int],
    font: FontFile = None,
) -> Image.Image:
    """Draw (K, 4) boxes on `picture`, in one colour per class, with the first on top.

    Lines and letters grow with the picture, but not so far as to hide small objects. A caption
    that has no room beside its box but over earlier captions is left out.
    """
    side = math.sqrt(picture.width * picture.height)
    typical = np.median(np.sqrt(np.abs(boxes[:, 2:] - boxes[:, :2]).prod(1))) if len(boxes) else 0
    line = max(1, round(np.clip(typical / 15, side / 1500, side / 180)))
    size = max(_SMALLEST_TEXT, round(np.clip(typical / 3, side / 250, side / 40)))
    face, pad = font_for(captions, size, font), max(1, size // 8)
    pen = ImageDraw.Draw(picture)
    marks = list(zip(boxes.tolist(), captions, map(_colour, classes), strict=True))
    for (x0, y0, x1, y1), _, colour in reversed(marks):
        pen.rectangle((x0, y0, max(x0, x1 - 1), max(y0, y1 - 1)), outline=colour, width=line)

    room = _Room(picture.size, cell=size // 4)
    shorten = cache(lambda text: shortened(text, face, picture.width - 2 * pad))
    for (x0, y0, _, y1), caption, colour in marks:
        left, top, right, bottom = pen.textbbox((0, 0), caption := shorten(caption), face)
        width, height = right - left + 2 * pad, bottom - top + 2 * pad
        x = max(0, min(x0, picture.width - width))
        for y in (y0 - height, y0, y1) if caption else ():
            y = max(0, min(y, picture.height - height))
            if room.take(x, y, width, height):
                pen.rectangle((x, y, x + width, y + height), fill=colour)
                pen.text((x + pad - left, y + pad - top), caption, "black", face)
                break
    return picture


def draw_image(
    image: ImageLike,
    size: tuple[int, int],
    boxes: np.ndarray,
    captions: Sequence[str],
    classes: Sequence[int],
    *,
    side: int | None = None,
    value_range: ValueRange | None = None,
    font: FontFile = None,
) -> Image.Image:
    """Load an image of the upright `size`, with its longer side made `side`, and draw on it."""
    shown = fitted(size, side) if side else None
    picture = load_image(image, size=shown, value_range=value_range)
    scale = np.tile(np.divide(shown or size, size), 2)
    return draw_boxes(picture, boxes * scale, captions, classes, font)


def fitted(size: tuple[int, int], side: int) -> tuple[int, int]:
    """The size of the same shape whose longer side is `side`."""
    width, height = (max(1, round(length * side / max(size))) for length in size)
    return width, height


def shortened(text: str, face: Font, width: float) -> str:
    """`text`, without as much of its middle as keeps it from fitting the width."""
    short, kept = text, min(len(text) // 2, max(0, int(width) // 4))
    while kept and face.getlength(short) > width:
        short, kept = f"{text[:kept]}...{text[-kept:]}", kept - 1
    return short


class _Room:
    """Which parts of a picture hold a caption, on a coarse grid."""

    def __init__(self, size: tuple[int, int], cell: int) -> None:
        self._cell = cell
        self._taken = np.zeros((size[1] // cell + 1, size[0] // cell + 1), bool)

    def take(self, x: float, y: float, width: float, height: float) -> bool:
        x0, y0, x1, y1 = (round(edge / self._cell) for edge in (x, y, x + width, y + height))
        if self._taken[y0:y1, x0:x1].any():
            return False
        self._taken[y0:y1, x0:x1] = True
        return True


def font_for(texts: Sequence[str], size: int, file: FontFile = None) -> Font:
    """The font in `file`, or else one that is likely to have the letters of `texts`."""
    if file is None:
        return _font(size, all(map(str.isascii, texts)))
    try:
        return ImageFont.truetype(file, size)
    except OSError as error:
        raise InputError(f"{file}: not a font file that can be opened") from error


def _colour(index: int) -> tuple[int, ...]:
    """A colour light enough to carry black text."""
    hue = (0.3 + index * _GOLDEN_RATIO) % 1
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.6, 1))


@cache
def _font(size: int, ascii_only: bool) -> Font:
    for name in () if ascii_only else _WIDE_FONTS:
        with suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)
