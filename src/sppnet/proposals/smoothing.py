"""The Gaussian blur that segmentation and texture both start from."""

import numpy as np

from sppnet.jit import kernel

SIGMA = 0.8
_RADIUS = 3
_BELL = np.exp(-0.5 * (np.arange(-_RADIUS, _RADIUS + 1) / SIGMA) ** 2)
_TAPS = (_BELL / _BELL.sum()).astype(np.float32)


def smooth(planes: np.ndarray) -> np.ndarray:
    """(C, H, W) blurred, as (C, H + 2, W + 2): a mirrored rim gives each pixel eight neighbours."""
    channels, height, width = planes.shape
    margin = (_RADIUS + 1, _RADIUS + 1)
    padded = np.pad(planes, [(0, 0), margin, margin], "symmetric")
    smoothed = np.empty((channels, height + 2, width + 2), np.float32)
    _blur(padded, np.empty(padded.shape[2], np.float32), smoothed)
    return smoothed


@kernel
def _blur(padded: np.ndarray, row: np.ndarray, smoothed: np.ndarray) -> None:
    for channel in range(smoothed.shape[0]):
        for y in range(smoothed.shape[1]):
            for x in range(len(row)):
                total = np.float32(0)
                for tap in range(2 * _RADIUS + 1):
                    total += _TAPS[tap] * padded[channel, y + tap, x]
                row[x] = total
            for x in range(smoothed.shape[2]):
                total = np.float32(0)
                for tap in range(2 * _RADIUS + 1):
                    total += _TAPS[tap] * row[x + tap]
                smoothed[channel, y, x] = total
