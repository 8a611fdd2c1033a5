"""Bringing 16-bit, float and transparent pixels to plain 8 bits without losing their contrast."""

import sys
from typing import Any

import numpy as np
from PIL import Image

ValueRange = tuple[float, float]

_OUTLIERS = 1e-4  # the share of pixels, at each end, taken to be dead or hot
_PHOTOMETRIC = 262
_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
# For each of Pillow's layouts that drops the low bytes, one that keeps them.
_LOW_BYTES = {"LA;16B": "RGBA"} | {
    f"{bands};16{order}": f"{bands};16{other}"
    for bands in ("RGB", "RGBA", "RGBX")
    for order, other in _OTHER_ORDER.items()
}


def is_deep(picture: Image.Image) -> bool:
    return picture.mode == "F" or picture.mode.startswith("I") or _is_deep_colour(picture)


def deep_pixels(picture: Any) -> np.ndarray:
    """All the bits of a picture that `is_deep`, with alpha last if it has any."""
    if _is_deep_colour(picture):
        # Of 16-bit colour Pillow keeps the high bytes, or, told the wrong order, the low ones.
        low: Any = Image.open(picture.fp)
        grey = low.tile[0].args == "LA;16B"
        low.tile = [tile._replace(args=_for_low_bytes(tile.args)) for tile in low.tile]
        low_bytes = np.asarray(low)[..., [1, 1, 1, 3] if grey else slice(None)]
        pixels = np.asarray(picture).astype(np.uint16) << 8 | low_bytes
    else:
        pixels = np.asarray(picture)
    if pixels.dtype.str[1:] == "u2" and getattr(picture, "tag_v2", {}).get(_PHOTOMETRIC) == 0:
        pixels = ~pixels  # a TIFF whose zero is white, which Pillow turns round only at 8 bits
    if (clear := picture.info.get("transparency")) is None:
        return pixels
    solid = (np.atleast_3d(pixels) != clear).any(2)
    return np.dstack([pixels, solid * np.uint16(65535)])


def spread(pixels: np.ndarray) -> ValueRange:
    """The darkest and the brightest value, stray pixels aside."""
    colours = pixels[..., :-1] if _has_alpha(pixels) else pixels
    finite = colours[np.isfinite(colours)]
    if not finite.size:
        return 0.0, 0.0
    low, high = np.quantile(finite, [_OUTLIERS, 1 - _OUTLIERS], method="nearest")
    return (float(low), float(high)) if low < high else (float(finite.min()), float(finite.max()))


def to_8_bit(pixels: np.ndarray, value_range: ValueRange | None) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype == bool:
        return pixels * np.uint8(255)
    if _has_alpha(pixels):  # which has a range of its own
        colours, alpha = pixels[..., :-1], pixels[..., -1]
        opaque = next((top for top in (1, 255, 4095) if alpha.max() <= top), 65535)
        return np.dstack([to_8_bit(colours, value_range), to_8_bit(alpha, (0, opaque))])
    low, high = value_range or usual_range(pixels)
    scaled = pixels.astype(np.float32)
    scaled -= low
    scaled *= 255 / (high - low or 1)
    np.fmin(np.fmax(scaled, 0, out=scaled), 255, out=scaled)  # NaN becomes black
    return np.rint(scaled, out=scaled).astype(np.uint8)


def usual_range(pixels: np.ndarray) -> ValueRange:
    """The first of the ranges in common use that holds the values, failing that their own."""
    low, high = spread(pixels)
    if pixels.dtype.kind == "f" and low >= -0.25 and high <= 1.5:  # resampling overshoots
        return 0, 1
    for white in (255, 4095, 65535):
        if low >= 0 and high <= white:
            return 0, white
    return low, high


def on_white(picture: Image.Image) -> Image.Image:
    """An 8-bit picture as plain grey or RGB."""
    if picture.has_transparency_data:  # transparent pixels hide arbitrary colours
        page = Image.new("RGBA", picture.size, "white")
        return Image.alpha_composite(page, picture.convert("RGBA")).convert("RGB")
    return picture if picture.mode in ("L", "RGB") else picture.convert("RGB")


def _has_alpha(pixels: np.ndarray) -> bool:
    return pixels.shape[2:] in ((2,), (4,))


def _is_deep_colour(picture: Image.Image) -> bool:
    tiles = getattr(picture, "tile", None)  # how a file that isn't yet decoded is laid out
    return bool(tiles and _for_low_bytes(tiles[0].args))


def _for_low_bytes(arguments: Any) -> Any:
    """A decoder's arguments for the low bytes, or None unless they are for 16-bit colour."""
    if isinstance(arguments, tuple) and arguments:
        return (swapped, *arguments[1:]) if (swapped := _for_low_bytes(arguments[0])) else None
    return _LOW_BYTES.get(str(arguments))
