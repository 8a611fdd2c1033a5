"""Checking windows, and clipping them to their maps."""

import numpy as np
import torch
from torch import Tensor

from sppnet.jit import kernel, subroutine

_MAX_COORDINATE = 2.0**31
_THINNEST = 2.0**-40  # of a window's far edge: any thinner, and float64 can't tell its bins apart
_FAULTS = (
    "has a coordinate that is not finite, or is beyond 2**31",
    "is empty or inverted",
    "has image index {image}, but there are {images} maps",
    "lies outside its map, whose height and width are {size}",
)


def clip_windows(
    windows: Tensor, index: Tensor | None, sizes: np.ndarray, outward: bool
) -> np.ndarray:
    """(K, 5) float64 rows of image, x0, y0, x1, y1, on maps of these heights and widths."""
    boxes = _on_host(windows.float() if windows.dtype == torch.bfloat16 else windows, np.float64)
    images = np.zeros(len(boxes), np.int64) if index is None else _on_host(index, np.int64)
    spans = np.empty((len(boxes), 5))
    row, fault = _clip(boxes, images, sizes, outward, spans)
    if row >= 0:
        image = images[row]
        size = tuple(sizes[image].tolist()) if 0 <= image < len(sizes) else None
        cause = _FAULTS[fault].format(image=image, images=len(sizes), size=size)
        raise ValueError(f"window in row {row}, {boxes[row].tolist()}, {cause}")
    return spans


def _on_host(tensor: Tensor, dtype: type) -> np.ndarray:
    return np.ascontiguousarray(tensor.numpy(force=True), dtype)


@subroutine
def _is_empty(x0: float, y0: float, x1: float, y1: float) -> bool:
    return x1 - x0 <= abs(x1) * _THINNEST or y1 - y0 <= abs(y1) * _THINNEST


@kernel
def _clip(
    boxes: np.ndarray, images: np.ndarray, sizes: np.ndarray, outward: bool, spans: np.ndarray
) -> tuple[int, int]:
    """Fill `spans`. Returns the first bad row and its fault, or row -1."""
    for k in range(len(boxes)):
        image, x0, y0, x1, y1 = images[k], boxes[k, 0], boxes[k, 1], boxes[k, 2], boxes[k, 3]
        if np.isnan(x0 + y0 + x1 + y1) or max(abs(x0), abs(y0), abs(x1), abs(y1)) > _MAX_COORDINATE:
            return k, 0
        if _is_empty(x0, y0, x1, y1):
            return k, 1
        if not 0 <= image < len(sizes):
            return k, 2
        x0, y0, x1, y1 = max(x0, 0), max(y0, 0), min(x1, sizes[image, 1]), min(y1, sizes[image, 0])
        if _is_empty(x0, y0, x1, y1):
            return k, 3
        if outward:
            x0, y0, x1, y1 = np.floor(x0), np.floor(y0), np.ceil(x1), np.ceil(y1)
        spans[k, 0], spans[k, 1], spans[k, 2], spans[k, 3], spans[k, 4] = image, x0, y0, x1, y1
    return -1, 0
