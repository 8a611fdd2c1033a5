"""Colour spaces. Each turns (3, H, W) bytes of RGB into (3, H, W) float32 from 0 to 255."""

from collections.abc import Callable

import numpy as np

ColourSpace = Callable[[np.ndarray], np.ndarray]

_SRGB = np.linspace(0, 1, 256, dtype=np.float32)
_LINEAR = np.where(_SRGB > 0.04045, ((_SRGB + 0.055) / 1.055) ** 2.4, _SRGB / 12.92)
# From linear RGB to X, Y and Z, each as a share of D65 white's.
_TO_XYZ = ((0.43395, 0.37622, 0.18983), (0.21267, 0.71516, 0.07217), (0.01776, 0.10948, 0.87276))


def hsv(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = rgb.astype(np.int16)
    value = rgb.max(0)
    chroma = (value - rgb.min(0)).astype(np.int16)
    turn = np.where(green == value, blue - red + 2 * chroma, red - green + 4 * chroma)
    turn = np.where(red == value, green - blue + 6 * chroma * (green < blue), turn)
    return np.stack([_share(turn, 6 * chroma), _share(chroma, value), value])


def lab(rgb: np.ndarray) -> np.ndarray:
    """CIELAB in its usual 8-bit encoding."""
    red, green, blue = _LINEAR.take(rgb)
    x, y, z = (_compressed(r * red + g * green + b * blue) for r, g, b in _TO_XYZ)
    return np.stack([(116 * y - 16) * 2.55, 500 * (x - y) + 128, 200 * (y - z) + 128])


def rgi(rgb: np.ndarray) -> np.ndarray:
    """Red's and green's shares of the light, and the intensity."""
    total = rgb.sum(0, dtype=np.int16)
    return np.stack([_share(rgb[0], total), _share(rgb[1], total), intensity(rgb)[0]])


def hue(rgb: np.ndarray) -> np.ndarray:
    return hsv(rgb)[[0, 0, 0]]


def intensity(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = rgb.astype(np.float32)
    return np.stack([0.299 * red + 0.587 * green + 0.114 * blue] * 3)


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.float32(255) * part / np.maximum(whole, 1)


def _compressed(light: np.ndarray) -> np.ndarray:
    return np.where(light > 0.008856, np.cbrt(light), 7.787 * light + 16 / 116)
