"""Saving the pictures that we draw. They replace only each other, never anyone's photograph."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from sppnet.data.destinations import check_folder, check_output, writing
from sppnet.data.drawing import FontFile, font_for
from sppnet.errors import InputError
from sppnet.files import replacing

_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG"}
_MARK = "Drawn by sppnet"


def check_picture(path: Path, others: Iterable[Path | None] = (), font: FontFile = None) -> None:
    """Refuse a bad destination before the work starts. `others` are also read or written."""
    font_for((), 10, font)
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: a picture's name must end in .jpg or .png")
    if any(other and other.resolve() == path.resolve() for other in others):
        raise InputError(f"{path}: is also an input or an output; give the picture another name")
    if is_drawn(path):
        check_folder(path.resolve().parent)
    else:
        check_output(path)


def is_drawn(path: Path) -> bool:
    if path.is_file():
        with suppress(OSError, Image.DecompressionBombError), Image.open(path) as picture:
            return picture.info.get("comment") in (_MARK, _MARK.encode())
    return False


def save_picture(picture: Image.Image, path: Path) -> None:
    notes = PngInfo()
    notes.add_text("comment", _MARK)
    form = _FORMATS[path.suffix.lower()]
    with writing(path), replacing(path.resolve()) as scratch:
        picture.save(scratch, form, quality=92, subsampling=0, comment=_MARK, pnginfo=notes)
