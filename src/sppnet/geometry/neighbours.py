"""Finding the boxes that overlap a box, in a time that doesn't depend on how many lie elsewhere.

Boxes are filed in a hash table by class, by size in octaves, and by the cell that holds their
centre in a grid as coarse as that size. A search visits a few cells in a few octaves.
"""

import math

import numpy as np

from sppnet.jit import kernel, subroutine

_OCTAVES = 9  # smaller boxes are filed with the least of these, which bounds the cells visited
_FAR = 1e9


def first_overlapping(
    boxes: np.ndarray, labels: np.ndarray, overlap: float, filed: int | None = None
) -> np.ndarray:
    """For each box, the first earlier one of its class with an IoU above `overlap`, or -1.

    Only the first `filed` boxes can be found, and only the rest search. By default every box
    searches, and can be found if it found nothing itself, which is greedy suppression.
    """
    boxes = np.nan_to_num(np.ascontiguousarray(boxes, np.float32)).clip(-_FAR, _FAR)
    sides = np.log2((boxes[:, 2:] - boxes[:, :2]).max(1).clip(1e-6), dtype=float)
    # Two boxes overlap that much only if their sides differ by less than the same factor.
    reach = -math.log2(max(overlap, 1e-9)) + 1e-3
    top = math.ceil(sides.max(initial=0))
    octaves = np.ceil(sides[:, None] + (0, -reach, reach)).clip(top - _OCTAVES, top).astype(int)
    latest, before, found = (np.full(n * len(boxes), -1) for n in (4, 1, 1))
    labels = np.ascontiguousarray(labels, np.int64)
    filed = -1 if filed is None else filed
    _search(boxes, labels, octaves, float(overlap), filed, latest, before, found)
    return found


@kernel
def _search(
    boxes: np.ndarray,
    labels: np.ndarray,
    octaves: np.ndarray,  # each box's own, and the least and most that it searches
    overlap: float,
    filed: int,
    latest: np.ndarray,  # for each slot, the last box of its chain
    before: np.ndarray,  # for each box, the next in its chain
    found: np.ndarray,
) -> None:
    for box in range(len(boxes)):
        x0, y0, x1, y1 = boxes[box, 0], boxes[box, 1], boxes[box, 2], boxes[box, 3]
        label, first = labels[box], box
        for octave in range(octaves[box, 1], octaves[box, 2] + 1 if box >= filed else -_OCTAVES):
            cell = math.ldexp(1.0, octave)
            for row in range(math.floor(y0 / cell - 0.5), math.floor(y1 / cell + 0.5) + 1):
                for column in range(math.floor(x0 / cell - 0.5), math.floor(x1 / cell + 0.5) + 1):
                    other = latest[_hash(label, octave, row, column) % len(latest)]
                    while other >= 0:
                        if labels[other] == label and _iou(boxes, box, other) > overlap:
                            first = min(first, other)
                        other = before[other]
        if first < box:
            found[box] = first
        elif box < filed or filed < 0:
            cell = math.ldexp(1.0, octaves[box, 0])
            row, column = math.floor((y0 + y1) / 2 / cell), math.floor((x0 + x1) / 2 / cell)
            slot = _hash(label, octaves[box, 0], row, column) % len(latest)
            before[box], latest[slot] = latest[slot], box


@subroutine
def _hash(label: int, octave: int, row: int, column: int) -> int:
    return ((label * 1_000_003 + octave) * 19_349_663 + row) * 83_492_791 + column


@subroutine
def _iou(boxes: np.ndarray, a: int, b: int) -> float:
    width = min(boxes[a, 2], boxes[b, 2]) - max(boxes[a, 0], boxes[b, 0])
    height = min(boxes[a, 3], boxes[b, 3]) - max(boxes[a, 1], boxes[b, 1])
    if width <= 0 or height <= 0:
        return 0.0
    first = (boxes[a, 2] - boxes[a, 0]) * (boxes[a, 3] - boxes[a, 1])
    second = (boxes[b, 2] - boxes[b, 0]) * (boxes[b, 3] - boxes[b, 1])
    return width * height / (first + second - width * height)
