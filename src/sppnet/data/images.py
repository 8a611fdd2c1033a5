"""The one image loader: a file, PIL image, array or tensor in, upright 8-bit RGB out."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from sppnet.data.depth import ValueRange, deep_pixels, is_deep, spread, to_8_bit
from sppnet.data.folders import find_images
from sppnet.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor

with suppress(ImportError):  # the `heic` extra
    from pillow_heif import register_heif_opener

    register_heif_opener()

__all__ = ["ImageLike", "find_images", "image_size", "load_image", "measure_value_range"]

ImageLike: TypeAlias = "str | os.PathLike[str] | Image.Image | np.ndarray | Tensor"

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_IMAGES_MEASURED = 100


def image_size(image: ImageLike) -> tuple[int, int]:
    """The upright (width, height). Of a file, only the header is read."""
    if not isinstance(image, str | os.PathLike | Image.Image):
        height, width = _pixels(image).shape[:2]
        return width, height
    with _opened(image) as picture:
        return _turned(picture.size, _pending_orientation(picture))


def load_image(
    image: ImageLike,
    *,
    size: tuple[int, int] | None = None,
    value_range: ValueRange | None = None,
) -> Image.Image:
    """Upright RGB pixels, resized to the (width, height) `size` if one is given.

    `value_range` holds the values that become black and white in 16-bit and float images.
    """
    if not isinstance(image, str | os.PathLike | Image.Image):
        image = Image.fromarray(to_8_bit(_pixels(image), value_range))
    with _opened(image) as picture:
        orientation = _pending_orientation(picture)
        stored_size = _turned(size, orientation) if size else None
        extent = None
        # Drafting decodes a JPEG at 1/2, 1/4 or 1/8 scale, but would alter a caller's own image.
        if stored_size and picture is not image and (draft := picture.draft(None, stored_size)):
            extent = draft[1]
        picture = _grey_or_rgb(picture, value_range)
        if stored_size:
            picture = picture.resize(stored_size, Image.Resampling.BILINEAR, extent, 3.0)
        if orientation in _TURNS:
            picture = picture.transpose(_TURNS[orientation])
        picture = picture.convert("RGB")
    picture.info = {}  # or its orientation tag would turn it a second time
    return picture


def inspect_image(path: Path) -> tuple[tuple[int, int], int]:
    """A file's upright size and EXIF orientation, after checking that all of it decodes."""
    with _opened(path) as picture:
        found = _turned(picture.size, _pending_orientation(picture)), _orientation(picture)
        picture.draft(None, (1, 1))
        picture.load()
    return found


def measure_value_range(paths: Iterable[str | os.PathLike[str]]) -> ValueRange | None:
    """The one black-to-white range for a set's 16-bit and float images; None if it has none."""
    deep = []
    for path in paths:
        with _opened(path) as picture:
            if is_deep(picture):
                deep.append(path)
    if not deep:
        return None
    spreads = []
    for path in deep[:: -(-len(deep) // _IMAGES_MEASURED)]:
        with _opened(path) as picture:
            spreads.append(spread(deep_pixels(picture)))
    return min(low for low, _ in spreads), max(high for _, high in spreads)


@contextmanager
def _opened(image: str | os.PathLike[str] | Image.Image) -> Iterator[Image.Image]:
    """Open an image; whatever goes wrong while the block decodes it becomes an InputError."""
    try:
        with ExitStack() as stack:
            if isinstance(image, Image.Image):
                yield image
            else:
                # Given a name, Pillow would memory-map a plain TIFF and garble a sideways one.
                yield Image.open(stack.enter_context(Path(image).open("rb")))
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds
        name = "PIL image" if isinstance(image, Image.Image) else os.fspath(image)
        raise InputError(f"{name}: {_cause(error, Path(name))}") from error


def _cause(error: Exception, path: Path) -> str:
    if not isinstance(error, UnidentifiedImageError):
        return getattr(error, "strerror", None) or f"cannot be decoded: {str(error).strip()}"
    if path.stat().st_size == 0:
        return "the file is empty"
    if path.suffix.lower() in (".heic", ".heif") and "HEIF" not in Image.OPEN:
        return "reading HEIC needs `pip install 'sppnet[heic]'`"
    return "not an image in a format that can be read"


def _orientation(picture: Image.Image) -> int:
    # PNG's own getexif decodes the whole image in search of a late tag.
    tag = Image.Image.getexif(picture).get(ExifTags.Base.Orientation)
    return int(tag) if tag in _TURNS else 1


def _pending_orientation(picture: Image.Image) -> int:
    return 1 if picture.format == "TIFF" else _orientation(picture)  # Pillow turns TIFFs itself


def _turned(size: tuple[int, int], orientation: int) -> tuple[int, int]:
    return (size[1], size[0]) if orientation >= 5 else size


def _grey_or_rgb(picture: Image.Image, value_range: ValueRange | None) -> Image.Image:
    if is_deep(picture):
        return Image.fromarray(to_8_bit(deep_pixels(picture), value_range))
    if picture.has_transparency_data:  # transparent pixels hide arbitrary colours
        page = Image.new("RGBA", picture.size, "white")
        return Image.alpha_composite(page, picture.convert("RGBA")).convert("RGB")
    return picture if picture.mode in ("L", "RGB") else picture.convert("RGB")


def _pixels(image: Any) -> np.ndarray:
    """An array (H, W, C) or a tensor (C, H, W) as (H, W), (H, W, 3) or (H, W, 4)."""
    is_tensor = hasattr(image, "detach")
    if is_tensor:
        image = (image.float() if image.is_floating_point() else image).numpy(force=True)
    if not isinstance(image, np.ndarray) or image.dtype.kind not in "buif":
        raise InputError(f"{type(image).__name__} is not a path, PIL image, or array of numbers")
    if image.ndim == 2 and image.size:
        return image
    if image.ndim == 3 and image.size:
        for axis in (0, 2) if is_tensor else (2, 0):
            if image.shape[axis] in (1, 3, 4):
                pixels = np.moveaxis(image, axis, 2)
                return pixels[..., 0] if pixels.shape[2] == 1 else pixels
    raise InputError(f"shape {image.shape} is not that of one image with 1, 3 or 4 channels")
