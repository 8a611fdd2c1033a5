"""Bringing 16-bit and float pixels to 8 bits without losing their contrast."""

import sys
from typing import Any

import numpy as np
from PIL import Image

ValueRange = tuple[float, float]

_OUTLIERS = 1e-4  # the share of pixels, at each end, taken to be dead or hot
_OTHER_BYTE_ORDER = {
    "RGB;16B": "RGB;16L",
    "RGB;16L": "RGB;16B",
    "RGB;16N": "RGB;16B" if sys.byteorder == "little" else "RGB;16L",
}


def is_deep(picture: Image.Image) -> bool:
    return picture.mode == "F" or picture.mode.startswith("I") or _is_deep_colour(picture)


def deep_pixels(picture: Any) -> np.ndarray:
    """All the bits of a picture that `is_deep`."""
    if not _is_deep_colour(picture):
        return np.asarray(picture)
    # Of 16-bit colour Pillow keeps the high bytes, or, told the wrong byte order, the low ones.
    low: Any = Image.open(picture.fp)
    low.tile = [tile._replace(args=_other_byte_order(tile.args)) for tile in low.tile]
    low_bytes = np.asarray(low)
    return np.asarray(picture).astype(np.uint16) << 8 | low_bytes


def spread(pixels: np.ndarray) -> ValueRange:
    """The darkest and the brightest value, stray pixels aside."""
    finite = pixels[np.isfinite(pixels)]
    if not finite.size:
        return 0.0, 0.0
    low, high = np.quantile(finite, [_OUTLIERS, 1 - _OUTLIERS], method="nearest")
    return (float(low), float(high)) if low < high else (float(finite.min()), float(finite.max()))


def to_8_bit(pixels: np.ndarray, value_range: ValueRange | None) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype == bool:
        return pixels * np.uint8(255)
    low, high = value_range or _usual_range(pixels)
    scaled = (pixels.astype(np.float32) - low) * (255 / (high - low or 1))
    return np.nan_to_num(scaled).clip(0, 255).round().astype(np.uint8)


def _usual_range(pixels: np.ndarray) -> ValueRange:
    """The first of the ranges in common use that holds the values, failing that their own."""
    low, high = spread(pixels)
    if pixels.dtype.kind == "f" and low >= -0.25 and high <= 1.5:  # resampling overshoots
        return 0, 1
    for white in (255, 4095, 65535):
        if low >= 0 and high <= white:
            return 0, white
    return low, high


def _is_deep_colour(picture: Image.Image) -> bool:
    tiles = getattr(picture, "tile", None)  # how a file that isn't yet decoded is laid out
    return bool(tiles and _other_byte_order(tiles[0].args))


def _other_byte_order(arguments: Any) -> Any:
    """A decoder's arguments with the bytes swapped, or None unless they are for 16-bit colour."""
    if isinstance(arguments, tuple) and arguments:
        return (swapped, *arguments[1:]) if (swapped := _other_byte_order(arguments[0])) else None
    return _OTHER_BYTE_ORDER.get(str(arguments))
