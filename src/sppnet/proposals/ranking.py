"""One ordered list of boxes from several hierarchies."""

from collections.abc import Sequence

import numpy as np

_LEAST_SIDE = 12  # pixels at the working size


def rank(hierarchies: Sequence[np.ndarray], size: tuple[int, int], seed: int) -> np.ndarray:
    """Distinct (K, 4) float32 boxes in whole pixels of an image of `size`, best first.

    A hierarchy is the boxes of its regions at the working size, ending with the whole image's.
    """
    # The random factor keeps large regions, which are merged last, from filling the top places.
    heights = np.concatenate([np.arange(len(boxes), 0, -1) for boxes in hierarchies])
    order = np.argsort(heights * np.random.default_rng(seed).random(len(heights)))
    boxes, working = np.concatenate(hierarchies)[order], hierarchies[0][-1, 2:]
    boxes = boxes[(boxes[:, 2:] - boxes[:, :2] >= np.minimum(_LEAST_SIDE, working / 2)).all(1)]

    boxes = np.rint(boxes * np.tile(size / working, 2)).astype(np.int64)
    boxes = boxes[(boxes[:, 2:] > boxes[:, :2]).all(1)]
    keys = np.ravel_multi_index(tuple(boxes.T), (size[0] + 1, size[1] + 1) * 2)
    return boxes[np.sort(np.unique(keys, return_index=True)[1])].astype(np.float32)
