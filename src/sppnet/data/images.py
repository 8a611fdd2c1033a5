"""The one image loader: a file, PIL image, array or tensor in, upright 8-bit RGB out."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from PIL import Image

from sppnet.data.crops import Crop, crops_of_stream, reduction
from sppnet.data.depth import ValueRange, deep_pixels, is_deep, on_white, spread, to_8_bit
from sppnet.data.opening import check_holdable, opened
from sppnet.data.orientation import pending_orientation, tagged_orientation, turned, upright
from sppnet.data.streams import Stream
from sppnet.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor

ImageLike: TypeAlias = "str | os.PathLike[str] | Image.Image | np.ndarray | Tensor"

_IMAGES_MEASURED = 100
_PIECE = 512  # the side of the pieces in which a stream is resized


def image_size(image: ImageLike) -> tuple[int, int]:
    """The upright (width, height). Of a file, only the header is read."""
    if not isinstance(image, str | os.PathLike | Image.Image):
        height, width = _pixels(image).shape[:2]
        return width, height
    with opened(image) as picture:
        return _upright_size(picture)


def load_image(
    image: ImageLike,
    *,
    size: tuple[int, int] | None = None,
    value_range: ValueRange | None = None,
) -> Image.Image:
    """Upright RGB pixels, resized to the (width, height) `size` if one is given.

    `value_range` holds the values that become black and white in 16-bit and float images.
    A huge file is never in memory at more than `size`.
    """
    if not isinstance(image, str | os.PathLike | Image.Image):
        image = Image.fromarray(to_8_bit(_pixels(image), value_range))
    with opened(image) as picture:
        if isinstance(picture, Stream):
            return _assembled(picture, size or _upright_size(picture), value_range)
        orientation = pending_orientation(picture)
        stored_size = turned(size, orientation) if size else None
        extent = None
        # Drafting decodes a JPEG at 1/2, 1/4 or 1/8 scale, but would alter a caller's own image.
        if stored_size and picture is not image and (draft := picture.draft(None, stored_size)):
            extent = draft[1]
        if is_deep(picture):
            picture = Image.fromarray(to_8_bit(deep_pixels(picture), value_range))
        picture = on_white(picture)
        if stored_size:
            picture = picture.resize(stored_size, Image.Resampling.BILINEAR, extent, 3.0)
        picture = upright(picture, orientation).convert("RGB")
    picture.info = {}  # or its orientation tag would turn it a second time
    return picture


def load_crops(
    image: ImageLike, crops: Sequence[Crop], value_range: ValueRange | None = None
) -> Iterator[tuple[int, Image.Image]]:
    """Each crop's place in `crops` and its RGB pixels, in any order, from one decoding."""
    if not crops:
        return
    if isinstance(image, str | os.PathLike):
        with opened(image) as found:
            if isinstance(found, Stream):
                yield from crops_of_stream(found, crops, value_range)
                return
    size = np.array(image_size(image))
    reduced = -(-size // reduction(crops))
    picture = load_image(image, size=tuple(reduced.tolist()), value_range=value_range)
    for place, crop in enumerate(crops):
        box = np.minimum(crop.box * np.tile(reduced / size, 2), np.tile(reduced, 2))
        yield place, picture.resize(crop.size, Image.Resampling.BILINEAR, tuple(box))


def inspect_image(path: Path) -> tuple[tuple[int, int], int]:
    """A file's upright size and EXIF orientation, after checking that all of it decodes."""
    with opened(path) as picture:
        size = _upright_size(picture)
        if isinstance(picture, Stream):
            picture.check()
            return size, picture.orientation
        orientation = tagged_orientation(picture)
        picture.draft(None, (1, 1))
        picture.load()
    return size, orientation


def measure_value_range(paths: Iterable[str | os.PathLike[str]]) -> ValueRange | None:
    """The one black-to-white range for a set's 16-bit and float images; None if it has none."""
    deep = []
    for path in paths:
        with opened(path) as picture:
            if picture.is_deep if isinstance(picture, Stream) else is_deep(picture):
                deep.append(path)
    if not deep:
        return None
    spreads = []
    for path in deep[:: -(-len(deep) // _IMAGES_MEASURED)]:
        with opened(path) as picture:
            pixels = picture.sample() if isinstance(picture, Stream) else deep_pixels(picture)
            spreads.append(spread(pixels))
    return min(low for low, _ in spreads), max(high for _, high in spreads)


def _upright_size(picture: Image.Image | Stream) -> tuple[int, int]:
    turn = picture.orientation if isinstance(picture, Stream) else pending_orientation(picture)
    return turned(picture.size, turn)


def _assembled(
    stream: Stream, size: tuple[int, int], value_range: ValueRange | None
) -> Image.Image:
    check_holdable(size, "an image that is loaded whole")
    corners = np.array(list(product(range(0, size[0], _PIECE), range(0, size[1], _PIECE))))
    ends = np.minimum(corners + _PIECE, size)
    boxes = np.hstack([corners, ends]) * np.tile(_upright_size(stream), 2) / np.tile(size, 2)
    crops = list(map(Crop, boxes.tolist(), (ends - corners).tolist()))
    picture = Image.new("RGB", size)
    for place, piece in crops_of_stream(stream, crops, value_range):
        picture.paste(piece, tuple(corners[place].tolist()))
    return picture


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
