"""EXIF orientations: between an image as it is stored and as it is meant to be seen."""

import numpy as np
from PIL import ExifTags, Image

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def tagged_orientation(picture: Image.Image) -> int:
    # PNG's own getexif decodes the whole image in search of a late tag.
    return valid_orientation(Image.Image.getexif(picture).get(ExifTags.Base.Orientation))


def pending_orientation(picture: Image.Image) -> int:
    """The turn that is still to be made: Pillow turns TIFFs itself."""
    return 1 if picture.format == "TIFF" else tagged_orientation(picture)


def valid_orientation(tag: int | None) -> int:
    return int(tag) if tag and tag in _TURNS else 1


def turned(size: tuple[int, int], orientation: int) -> tuple[int, int]:
    """The upright size from the stored one, or the reverse."""
    return (size[1], size[0]) if orientation >= 5 else size


def upright(picture: Image.Image, orientation: int) -> Image.Image:
    return picture.transpose(_TURNS[orientation]) if orientation in _TURNS else picture


def stored_boxes(boxes: np.ndarray, size: tuple[int, int], orientation: int) -> np.ndarray:
    """Where (K, 4) upright boxes lie in an image that is stored with this (width, height)."""
    corners = boxes.reshape(-1, 2, 2)[..., :: -1 if orientation >= 5 else 1]
    flipped = [orientation in (2, 3, 7, 8), orientation in (3, 4, 6, 7)]
    return np.sort(np.where(flipped, size - corners, corners), axis=1).reshape(-1, 4)
