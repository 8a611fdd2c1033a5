"""Many pictures on one page."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from PIL import Image, ImageDraw
from PIL.PngImagePlugin import PngInfo

from sppnet.data.destinations import check_output, writing
from sppnet.data.drawing import FontFile, fitted, font_for, shortened
from sppnet.data.sources import head
from sppnet.errors import InputError
from sppnet.files import replacing

_GAP = 8
_TEXT = 14
_KINDS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
_MARK = "A contact sheet by sppnet"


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


def check_sheet_file(path: Path) -> None:
    """Refuse a file that a sheet cannot be saved to. An earlier sheet may be replaced."""
    if path.suffix.lower() not in _KINDS:
        raise InputError(f"{path}: a sheet is a picture; end its name with .png or .jpg")
    if _MARK.encode() not in head(path):
        check_output(path)


def save_sheet(sheet: Image.Image, path: Path) -> None:
    check_sheet_file(path)
    text = PngInfo()
    text.add_text("Comment", _MARK)
    with writing(path), replacing(path) as scratch:
        kind = _KINDS[path.suffix.lower()]
        sheet.save(
            scratch, kind, comment=_MARK, quality=92, subsampling=0, pnginfo=text, compress_level=3
        )
