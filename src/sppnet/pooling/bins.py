"""From maps and windows to the checked rectangles that a back end reduces."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sppnet.pooling import rules
from sppnet.pooling.jit import kernel, subroutine
from sppnet.pooling.levels import list_strips

MAX_COORDINATE = 2.0**31
_THINNEST = 2.0**-40  # of a window's far edge: any thinner, and float64 can't tell its bins apart
_FAULTS = (
    "has a coordinate that is not finite, or is beyond 2**31",
    "is empty or inverted",
    "has image index {image}, but there are {images} maps",
    "lies outside its map, whose height and width are {size}",
)

_adaptive, _exact = subroutine(rules.adaptive), subroutine(rules.exact)


class Bins(NamedTuple):
    """Rectangles in cells. Each holds a real cell; only the padded rule's overhang the map."""

    frames: np.ndarray  # (K, 5) int64: each window's image and the cells it touches, x0 y0 x1 y1
    edges: np.ndarray  # (K, strips, 2) float64: where each strip starts and stops
    sides: tuple[int, ...]
    nested: bool  # whether a level's bins are made of those of any level that is a multiple of it


@lru_cache(maxsize=64)
def map_bins(shape: tuple[int, ...], sides: tuple[int, ...], mode: str, rule: str) -> Bins:
    images, _, height, width = shape
    strips = [((width, height)[axis], i, n) for axis, i, n in list_strips(sides)]
    for size, i, n in strips:
        if i == 0:
            rules.check_rule_fits(rule, size, n)
    edges = np.array([[rules.map_strip(*strip, mode, rule) for strip in strips]], np.float64)
    frames = np.array([[0, 0, 0, width, height]], np.int64).repeat(images, 0)
    frames[:, 0] = np.arange(images)
    return Bins(frames, edges.repeat(images, 0), sides, rule == "adaptive" and mode != "avg")


def window_bins(
    sizes: np.ndarray, windows: Tensor, index: Tensor | None, sides: tuple[int, ...], mode: str
) -> Bins:
    """`sizes` holds the height and width of each map."""
    boxes = _on_host(windows.float() if windows.dtype == torch.bfloat16 else windows, np.float64)
    frames = np.empty((len(boxes), 5), np.int64)
    frames[:, 0] = 0 if index is None else _on_host(index, np.int64)
    edges = np.empty((len(boxes), sum(sides), 2))
    row, fault = _cut(boxes, sizes, _as_array(sides), mode == "area", frames, edges)
    if row >= 0:
        image = frames[row, 0]
        size = tuple(sizes[image].tolist()) if 0 <= image < len(sizes) else None
        cause = _FAULTS[fault].format(image=image, images=len(sizes), size=size)
        raise ValueError(f"window in row {row}, {boxes[row].tolist()}, {cause}")
    return Bins(frames, edges, sides, mode != "avg")


@lru_cache(maxsize=64)
def batch_sizes(shape: tuple[int, ...]) -> np.ndarray:
    return np.array([shape[2:]], np.int64).repeat(shape[0], 0)


def _on_host(tensor: Tensor, dtype: type) -> np.ndarray:
    return np.ascontiguousarray(tensor.numpy(force=True), dtype)


@lru_cache(maxsize=64)
def _as_array(sides: tuple[int, ...]) -> np.ndarray:
    return np.array(sides, np.int64)


@kernel
def _cut(
    boxes: np.ndarray,
    sizes: np.ndarray,
    sides: np.ndarray,
    fractional: bool,
    frames: np.ndarray,
    edges: np.ndarray,
) -> tuple[int, int]:
    """Fill `frames` and `edges`. Returns the first bad row and its fault, or row -1."""
    for k in range(len(boxes)):
        x0, y0, x1, y1 = boxes[k, 0], boxes[k, 1], boxes[k, 2], boxes[k, 3]
        for coordinate in (x0, y0, x1, y1):
            if not abs(coordinate) <= MAX_COORDINATE:
                return k, 0
        if x1 - x0 <= abs(x1) * _THINNEST or y1 - y0 <= abs(y1) * _THINNEST:
            return k, 1
        if not 0 <= frames[k, 0] < len(sizes):
            return k, 2
        height, width = sizes[frames[k, 0], 0], sizes[frames[k, 0], 1]
        x0, y0, x1, y1 = max(x0, 0.0), max(y0, 0.0), min(x1, width), min(y1, height)
        if x1 - x0 <= abs(x1) * _THINNEST or y1 - y0 <= abs(y1) * _THINNEST:
            return k, 3
        frames[k, 1], frames[k, 2] = math.floor(x0), math.floor(y0)
        frames[k, 3], frames[k, 4] = math.ceil(x1), math.ceil(y1)
        strip = 0
        for place in range(len(sides)):
            axis, n = 1 - place % 2, sides[place]
            first, size = frames[k, 1 + axis], frames[k, 3 + axis] - frames[k, 1 + axis]
            for i in range(n):
                if fractional:
                    start, stop = _exact(y0, y1, i, n) if axis else _exact(x0, x1, i, n)
                else:
                    low, high = _adaptive(size, i, n)
                    start, stop = first + low, first + high
                edges[k, strip, 0], edges[k, strip, 1] = start, stop
                strip += 1
    return -1, 0
