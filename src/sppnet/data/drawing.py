"""Drawing captioned boxes on a picture."""

import colorsys
import math
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sppnet.errors import InputError

# Pillow's own font has little beyond ASCII. These come with macOS, Windows and Linux desktops.
_WIDE_FONTS = ("Arial Unicode.ttf", "msyh.ttc", "NotoSansCJK-Regular.ttc", "DejaVuSans.ttf")
_GOLDEN_RATIO = 0.618034  # steps of hue that keep any number of classes apart


def draw_boxes(
    picture: Image.Image, boxes: np.ndarray, captions: Sequence[str], classes: Sequence[int]
) -> Image.Image:
    """Draw (K, 4) boxes on `picture`, in one colour per class, with the first on top."""
    side = math.sqrt(picture.width * picture.height)
    line = max(1, round(side / 300))
    font = font_for(captions, max(10, round(side / 45)))
    pen = ImageDraw.Draw(picture)
    marks = list(zip(boxes.tolist(), captions, map(_colour, classes), strict=True))[::-1]
    for (x0, y0, x1, y1), _, colour in marks:
        pen.rectangle((x0, y0, max(x0, x1 - 1), max(y0, y1 - 1)), outline=colour, width=line)
    for (x0, y0, _, _), caption, colour in marks:
        left, top, right, bottom = pen.textbbox((0, 0), caption, font)
        width, height = right - left + 2 * line, bottom - top + 2 * line
        x, y = max(0, min(x0, picture.width - width)), max(0, y0 - height)
        pen.rectangle((x, y, x + width, y + height), fill=colour)
        pen.text((x + line - left, y + line - top), caption, "black", font)
    return picture


def font_for(
    texts: Sequence[str], size: int, file: str | os.PathLike[str] | None = None
) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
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
def _font(size: int, ascii_only: bool) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for name in () if ascii_only else _WIDE_FONTS:
        with suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)
