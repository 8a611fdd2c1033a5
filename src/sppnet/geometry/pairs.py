"""Merging the best-matched pair of boxes, again and again, in near-linear time.

The boxes are the leaves of a k-d tree, stored as a binary heap is. Each node holds the range of
every coordinate below it, which bounds the match that anything there can make. A priority queue
holds each box's best match; one whose partner has changed is found again when it reaches the top.
"""

import numpy as np

from sppnet.jit import kernel, subroutine

_LOW, _HIGH = 0, 1
_LABEL = 4  # after the four coordinates
_APART = 1e9  # labels are spread this far, so that the tree divides by class first
_DEPTH = 128  # of the search's stack


def merged_groups(
    boxes: np.ndarray, weights: np.ndarray, labels: np.ndarray, overlap: float
) -> np.ndarray:
    """A number for each box, which the boxes that were merged with it share.

    While two boxes of one class have an IoU above `overlap`, the pair with the highest is replaced
    by its weighted mean, which weighs as much as both. Weights must be above 0.
    """
    if (count := len(boxes)) < 2:
        return np.arange(count)
    points = np.column_stack([boxes.astype(np.float64), labels])
    order = _tree_order(points)
    real, leaves = order < count, len(order)
    tree = np.empty((2 * leaves, 2, 5))
    tree[leaves:] = np.where(
        real[:, None, None], points[order % count, None], [[np.inf], [-np.inf]]
    )
    masses = np.tile(weights[order % count].astype(np.float64), 2)
    parents = np.arange(2 * leaves)
    queue = leaves + np.flatnonzero(real)
    notes, stack = np.zeros((3, 2 * leaves), np.int64), np.empty(_DEPTH, np.int64)
    _merge_all(tree, masses, parents, queue, np.zeros(2 * leaves), notes, stack, float(overlap))
    while (parents != (grandparents := parents[parents])).any():
        parents = grandparents
    return np.unique(parents[leaves:][np.argsort(order)[:count]], return_inverse=True)[1]


def _tree_order(points: np.ndarray) -> np.ndarray:
    """The points' places, from leaf to leaf. Places past the last fill up a power of two."""
    order = np.arange(1 << (len(points) - 1).bit_length())[None]
    axes = points[order[0] % len(points)].T.copy()
    axes[_LABEL] = axes[_LABEL] * _APART + axes[0]  # a class that must be cut is cut in one place
    while (size := order.shape[1]) > 2:
        sample = axes[:, order[:, :: max(1, size // 16)].T]
        widest = np.ptp(sample, axis=1).argmax(0)
        halves = axes[widest[:, None], order].argpartition(size // 2, axis=1)
        order = np.take_along_axis(order, halves, 1).reshape(-1, size // 2)
    return order.ravel()


@kernel
def _merge_all(
    tree: np.ndarray,
    masses: np.ndarray,
    parents: np.ndarray,
    queue: np.ndarray,
    matches: np.ndarray,
    notes: np.ndarray,
    stack: np.ndarray,
    overlap: float,
) -> None:
    # `clock` counts merges; a box notes its partner, when it looked, and when it last changed.
    partners, looked, changed, clock, waiting = notes[0], notes[1], notes[2], 0, len(queue)
    for node in range(len(tree) // 2 - 1, 0, -1):
        _refit(tree, node)
    for box in queue:
        matches[box], partners[box] = _best_match(tree, box, overlap, stack)
    for place in range(waiting // 2, -1, -1):
        _sink(queue, waiting, place, matches)
    while waiting and matches[queue[0]] > overlap:
        box = queue[0]
        other = partners[box]
        if parents[box] != box:
            waiting -= 1
            queue[0] = queue[waiting]
        else:
            if changed[other] <= looked[box]:
                clock += 1
                parents[other], changed[box], changed[other] = box, clock, clock
                _absorb(tree, masses, box, other)
            matches[box], partners[box] = _best_match(tree, box, overlap, stack)
            looked[box] = clock
        _sink(queue, waiting, 0, matches)


@subroutine
def _absorb(tree: np.ndarray, masses: np.ndarray, box: int, other: int) -> None:
    masses[box] += masses[other]
    for axis in range(5):
        here = tree[box, _LOW, axis]
        here += (tree[other, _LOW, axis] - here) * masses[other] / masses[box]
        tree[box, _LOW, axis] = tree[box, _HIGH, axis] = here
        tree[other, _LOW, axis], tree[other, _HIGH, axis] = np.inf, -np.inf
    while box > 1:
        box, other = box // 2, other // 2
        _refit(tree, box)
        if other != box:
            _refit(tree, other)


@subroutine
def _refit(tree: np.ndarray, node: int) -> None:
    left, right = 2 * node, 2 * node + 1
    for axis in range(5):
        tree[node, _LOW, axis] = min(tree[left, _LOW, axis], tree[right, _LOW, axis])
        tree[node, _HIGH, axis] = max(tree[left, _HIGH, axis], tree[right, _HIGH, axis])


@subroutine
def _best_match(tree: np.ndarray, box: int, best: float, stack: np.ndarray) -> tuple[float, int]:
    """The highest IoU above `best` that another box has with this one, and that box."""
    partner, branch = 0, box
    while branch > 1:  # outward from the box, so that good matches come early and prune the rest
        stack[0], depth = branch ^ 1, 1
        branch //= 2
        while depth:
            depth -= 1
            node = stack[depth]
            bound = _most_overlap(tree, box, node)
            if bound <= best:
                continue
            if 2 * node >= len(tree):
                best, partner = bound, node
            else:
                stack[depth], stack[depth + 1] = 2 * node, 2 * node + 1
                depth += 2
    return best, partner


@subroutine
def _most_overlap(tree: np.ndarray, box: int, node: int) -> float:
    """IoU rises as any edge nears the box's own, so the nearest edges in range give the most."""
    if not tree[node, _LOW, _LABEL] <= tree[box, _LOW, _LABEL] <= tree[node, _HIGH, _LABEL]:
        return 0.0
    shared = own_area = its_area = 1.0
    for axis in range(2):
        start, end = tree[box, _LOW, axis], tree[box, _LOW, axis + 2]
        its_start = min(max(start, tree[node, _LOW, axis]), tree[node, _HIGH, axis])
        its_end = min(max(end, tree[node, _LOW, axis + 2]), tree[node, _HIGH, axis + 2])
        shared *= max(0.0, min(end, its_end) - max(start, its_start))
        own_area *= end - start
        its_area *= its_end - its_start
    return shared / (own_area + its_area - shared) if shared > 0 else 0.0


@subroutine
def _sink(queue: np.ndarray, length: int, place: int, matches: np.ndarray) -> None:
    while 2 * place + 1 < length:
        child = 2 * place + 1
        if child + 1 < length and matches[queue[child + 1]] > matches[queue[child]]:
            child += 1
        if matches[queue[child]] <= matches[queue[place]]:
            return
        queue[place], queue[child] = queue[child], queue[place]
        place = child
