"""One ordered list of boxes from several hierarchies."""

from collections.abc import Sequence

import numpy as np

from sppnet.jit import kernel

_LEAST_SIDE = 12  # pixels at the working size


def rank(hierarchies: Sequence[np.ndarray], size: tuple[int, int], seed: int) -> np.ndarray:
    """Distinct (K, 4) float32 boxes in whole pixels of an image of `size`, best first.

    A hierarchy is the boxes of its regions at the working size, ending with the whole image's.
    """
    # The random factor keeps large regions, which are merged last, from filling the top places.
    heights = np.concatenate([np.arange(len(boxes), 0, -1) for boxes in hierarchies])
    ranks = heights * np.random.default_rng(seed).random(len(heights))
    order, working = np.argsort(ranks), hierarchies[0][-1, 2:]
    boxes = np.concatenate(hierarchies)[order]
    large = (boxes[:, 2:] - boxes[:, :2] >= np.minimum(_LEAST_SIDE, working / 2)).all(1)
    boxes = np.rint(boxes * np.tile(size / working, 2)).astype(np.int64)
    usable = np.flatnonzero(large & (boxes[:, 2:] > boxes[:, :2]).all(1))
    # Exact up to sides of 55,000 pixels. Beyond, it wraps around and serves as a hash.
    keys = boxes[usable] @ (max(size) + 1 | 1) ** np.arange(4)
    distinct = usable[np.sort(np.unique(keys, return_index=True)[1])]
    return _near_repeats_later(boxes[distinct].astype(np.float32), ranks[order][distinct])


def _near_repeats_later(boxes: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Sort boxes again, moving each down by how much it overlaps one that was above it."""
    overlaps = np.zeros(len(boxes), np.float32)
    _most_overlap(*np.ascontiguousarray(boxes.T), overlaps)
    return boxes[np.argsort(ranks / (1.001 - overlaps) ** 2)]


@kernel
def _most_overlap(
    x0: np.ndarray, y0: np.ndarray, x1: np.ndarray, y1: np.ndarray, overlaps: np.ndarray
) -> None:
    zero = np.float32(0)
    for i in range(len(overlaps)):
        left, top, right, bottom = x0[i], y0[i], x1[i], y1[i]
        area = (right - left) * (bottom - top)
        for j in range(np.uint64(i + 1), np.uint64(len(overlaps))):
            across = max(min(right, x1[j]) - max(left, x0[j]), zero)
            shared = across * max(min(bottom, y1[j]) - max(top, y0[j]), zero)
            union = area + (x1[j] - x0[j]) * (y1[j] - y0[j]) - shared
            overlaps[j] = max(overlaps[j], shared / union)
