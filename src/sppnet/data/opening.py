"""Opening an image: by Pillow if it fits in memory, as a stream if not, or not at all."""

import os
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, BinaryIO

from PIL import Image, JpegImagePlugin, PngImagePlugin, TiffImagePlugin, UnidentifiedImageError

from sppnet.data.depth import is_deep
from sppnet.data.streams import Stream
from sppnet.errors import InputError

with suppress(ImportError):  # the `heic` extra
    from pillow_heif import register_heif_opener

    register_heif_opener()

MOST_PIXELS = 25_000_000_000
MOST_SIDE = 250_000  # of a stream, since a band of its whole rows is held
MOST_HELD_PIXELS = 500_000_000  # of an image that has to be in memory all at once
STREAMED_PIXELS = 2**26  # larger files are streamed; 16-bit and float pixels count four times

_EXTRA = "`pip install 'sppnet[large]'`"
_YCBCR = 6
_GUARD = threading.Lock()  # of Pillow's limit on pixels, which is one for the whole process
_HEADER_READERS = {
    "JPEG": (JpegImagePlugin.jpeg_factory, (b"\xff\xd8\xff",)),
    "PNG": (PngImagePlugin.PngImageFile, (b"\x89PNG",)),
    "TIFF": (TiffImagePlugin.TiffImageFile, tuple(TiffImagePlugin.PREFIXES)),
}


class _Refused(Exception):
    """Its message is the whole cause."""


@contextmanager
def opened(image: str | os.PathLike[str] | Image.Image) -> Iterator[Image.Image | Stream]:
    """Open an image; whatever goes wrong while the block decodes it becomes an InputError."""
    try:
        if isinstance(image, Image.Image):
            yield image
        else:
            # Given a name, Pillow would memory-map a plain TIFF and garble a sideways one.
            with Path(image).open("rb") as file:
                yield _identified(file, os.fspath(image))
    except MemoryError:
        raise
    except Exception as error:  # the decoders raise many kinds
        name = "PIL image" if isinstance(image, Image.Image) else os.fspath(image)
        raise InputError(f"{name}: {_cause(error, Path(name))}") from error


def check_holdable(size: tuple[int, int], reason: str) -> None:
    """Inside `opened`, refuse to have too large an image in memory."""
    if size[0] * size[1] > MOST_HELD_PIXELS:
        raise _Refused(f"{_pixels(size)} is past the limit of {MOST_HELD_PIXELS:,} for {reason}")


def _identified(file: BinaryIO, path: str) -> Image.Image | Stream:
    start = file.read(8)
    file.seek(0)
    kind = next((k for k, (_, marks) in _HEADER_READERS.items() if start.startswith(marks)), None)
    if kind is None:
        with _GUARD:
            return Image.open(file)
    try:
        with _any_size() as usual_limit:
            picture = _HEADER_READERS[kind][0](file)  # type: ignore[operator]
    except (SyntaxError, IndexError, TypeError, struct.error) as error:
        if kind == "TIFF" and find_spec("pyvips"):  # such as float colour, or five bands
            return _streamed(path, kind, has_alpha=False)
        raise UnidentifiedImageError from error
    pixels = picture.width * picture.height
    garbled = kind == "TIFF" and _has_deep_planes(picture)
    if pixels * (4 if is_deep(picture) else 1) <= STREAMED_PIXELS and not garbled:
        return picture
    _check_limits(picture.size)
    if kind == "TIFF" and _has_odd_colours(picture):
        check_holdable(picture.size, "a TIFF in Lab or plain YCbCr; save it as RGB")
        return picture
    if find_spec("pyvips"):
        return _streamed(path, kind, picture.has_transparency_data)
    if garbled:
        raise _Refused(f"reading 16-bit bands that are stored apart needs {_EXTRA}")
    if usual_limit and pixels > 2 * usual_limit:  # where Pillow stops
        raise _Refused(f"reading {_pixels(picture.size)} needs {_EXTRA}")
    return picture


@contextmanager
def _any_size() -> Iterator[int | None]:
    """Lift Pillow's limit, which some of its versions apply even to reading a header."""
    with _GUARD:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield limit
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _has_odd_colours(tiff: Any) -> bool:
    """libvips doesn't turn these into RGB."""
    space = tiff.tag_v2.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION)
    return tiff.mode == "LAB" or (space == _YCBCR and "jpeg" not in tiff.info["compression"])


def _has_deep_planes(tiff: Any) -> bool:
    """Pillow misreads these, which are usual in satellite imagery."""
    tags = tiff.tag_v2
    planes = tags.get(TiffImagePlugin.PLANAR_CONFIGURATION) == 2
    bands = tags.get(TiffImagePlugin.SAMPLESPERPIXEL, 1)
    return planes and bands > 1 and max(tags.get(TiffImagePlugin.BITSPERSAMPLE, (1,))) > 8


def _streamed(path: str, kind: str, has_alpha: bool) -> Stream:
    stream = Stream(path, kind, has_alpha)
    _check_limits(stream.size)
    if stream.interlaced:
        check_holdable(stream.size, "a progressive or interlaced file; save it without that")
    return stream


def _check_limits(size: tuple[int, int]) -> None:
    if size[0] * size[1] > MOST_PIXELS or max(size) > MOST_SIDE:
        limits = f"{MOST_PIXELS:,} in all and {MOST_SIDE:,} a side"
        raise _Refused(f"{_pixels(size)} is past the limit of {limits}")


def _pixels(size: tuple[int, int]) -> str:
    return f"{size[0]:,} x {size[1]:,} pixels"


def _cause(error: Exception, path: Path) -> str:
    if isinstance(error, _Refused):
        return str(error)
    if isinstance(error, Image.DecompressionBombError):
        return "past the limit of pixels for its format; save it as TIFF, JPEG or PNG"
    if not isinstance(error, UnidentifiedImageError):
        detail = (getattr(error, "detail", "") or str(error)).strip().partition("\n")[0]
        return getattr(error, "strerror", None) or f"cannot be decoded: {detail}"
    if path.stat().st_size == 0:
        return "the file is empty"
    if path.suffix.lower() in (".heic", ".heif") and "HEIF" not in Image.OPEN:
        return "reading HEIC needs `pip install 'sppnet[heic]'`"
    if path.suffix.lower() in (".tif", ".tiff") and not find_spec("pyvips"):
        return f"not an image that can be read; {_EXTRA} reads more TIFFs"
    return "not an image in a format that can be read"
