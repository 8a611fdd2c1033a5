"""Felzenszwalb and Huttenlocher's segmentation of the graph of neighbouring pixels."""

import numpy as np

from sppnet.jit import kernel
from sppnet.proposals.forest import join_similar, join_small, number

_STEPS = 128  # weights are whole numbers of these per grey level, so counting can sort them
_OUTSIDE = 443 * _STEPS  # marks an edge that leaves the image; no two colours are so far apart


class PixelGraph:
    """The edges between 8-connected pixels, sorted once for any number of segmentations."""

    def __init__(self, smoothed: np.ndarray) -> None:
        """`smoothed` is (3, H + 2, W + 2), from 0 to 255."""
        self.shape = height, width = smoothed.shape[1] - 2, smoothed.shape[2] - 2
        weights = np.empty((4, height, width), np.uint16)
        for direction, (down, right) in enumerate([(0, 1), (1, -1), (1, 0), (1, 1)]):
            _weigh(smoothed, down, right + 1, weights[direction])
        weights[1:, -1] = weights[[0, 3], :, -1] = weights[1, :, 0] = _OUTSIDE
        self.strides = np.array([1, width - 1, width, width + 1], np.uint32)
        self.edges = np.empty(weights.size, np.uint32)  # 4 * pixel + direction, lightest first
        ends = np.zeros(_OUTSIDE + 2, np.uint32)
        _sort(weights.reshape(4, -1), ends, self.edges)
        self.ends = ends[:_OUTSIDE]  # where each weight's edges stop

    def segment(self, k: float, least: int) -> np.ndarray:
        """(H, W) segment numbers. Segments grow with `k`, and have `least` pixels or more."""
        pixels = self.shape[0] * self.shape[1]
        parents, sizes = np.arange(pixels, dtype=np.uint32), np.ones(pixels, np.uint32)
        limits = np.full(pixels, k * _STEPS, np.float32)
        borders = np.empty((len(self.edges), 2), np.uint32)
        count = join_similar(
            self.edges, self.ends, self.strides, float(k * _STEPS), parents, sizes, limits, borders
        )
        join_small(borders[:count], least, parents, sizes)
        labels = np.empty(pixels, np.uint32)
        number(parents, labels)
        return labels.reshape(self.shape)


@kernel
def _weigh(smoothed: np.ndarray, down: int, shift: int, weights: np.ndarray) -> None:
    down, shift = max(down, 0), max(shift, 0)  # tells the compiler that no index is negative
    for y in range(weights.shape[0]):
        for x in range(weights.shape[1]):
            squares = np.float32(0)
            for channel in range(3):
                step = smoothed[channel, y + 1, x + 1] - smoothed[channel, y + 1 + down, x + shift]
                squares += step * step
            weights[y, x] = np.int32(np.sqrt(squares) * np.float32(_STEPS) + np.float32(0.5))


@kernel
def _sort(weights: np.ndarray, ends: np.ndarray, edges: np.ndarray) -> None:
    for pixel in range(weights.shape[1]):
        for direction in range(4):
            ends[weights[direction, pixel] + 1] += 1
    for weight in range(1, len(ends)):
        ends[weight] += ends[weight - 1]
    for pixel in range(weights.shape[1]):
        for direction in range(4):
            weight = weights[direction, pixel]
            edges[ends[weight]] = 4 * pixel + direction
            ends[weight] += 1
