"""Many pictures on one page."""

import math
from collections.abc import Iterable, Sequence

from PIL import Image, ImageDraw

from sppnet.data.drawing import FontFile, fitted, font_for, shortened

_GAP = 8
_TEXT = 14


def contact_sheet(
    pictures: Iterable[Image.Image],
    captions: Sequence[str],
    *,
    columns: int | None = None,
    side: int = 256,
    font: FontFile = None,
) -> Image.Image:
    """A grid of the pictures, each fitted to a square of `side` pixels with its caption below.

    Pictures are taken one at a time, so they may come from a generator. Captions may have
    several lines, and one that is too long loses its middle. `font` is a font file.
    """
    columns = columns or max(1, math.ceil(math.sqrt(len(captions))))
    rows = max(1, math.ceil(len(captions) / columns))
    leading = _TEXT + 4
    lines = max((len(caption.splitlines()) for caption in captions), default=0)
    across, down = side + _GAP, side + lines * leading + _GAP
    sheet = Image.new("RGB", (columns * across + _GAP, rows * down + _GAP), "white")
    pen, face = ImageDraw.Draw(sheet), font_for(captions, _TEXT, font)
    for place, (picture, caption) in enumerate(zip(pictures, captions, strict=True)):
        x, y = _GAP + place % columns * across, _GAP + place // columns * down
        picture = picture.convert("RGB").resize(fitted(picture.size, side), reducing_gap=3)
        pen.rectangle((x, y, x + side - 1, y + side - 1), "#eee")
        sheet.paste(picture, (x + (side - picture.width) // 2, y + (side - picture.height) // 2))
        for row, line in enumerate(caption.splitlines()):
            pen.text((x, y + side + 2 + row * leading), shortened(line, face, side), "black", face)
    return sheet
