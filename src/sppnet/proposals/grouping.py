"""Hierarchical grouping: merge the two most similar neighbours until one region remains."""

import numpy as np

from sppnet.jit import kernel, subroutine
from sppnet.proposals.regions import ORIENTATIONS, Regions

_COLOUR, _TEXTURE, _SIZE, _FILL = range(4)
_GONE = -np.inf


def group(regions: Regions, similarities: str) -> tuple[np.ndarray, np.ndarray]:
    """The (2N - 1, 4) boxes of all regions, oldest first, and the (N - 1, 2) pairs that merged.

    `similarities` holds the initials of those to sum: colour, texture, size and fill. The spare
    rows of `regions` are overwritten.
    """
    rows, pairs = len(regions.sizes), len(regions.neighbours)
    merges = np.empty((rows // 2, 2), np.int64)
    if pairs:
        _merge_all(
            regions,
            np.array([initial in similarities for initial in "CTSF"]),
            regions.neighbours.flatten(),
            np.empty(2 * pairs, np.int64),
            np.full(rows, -1, np.int64),
            np.zeros(rows, np.int64),
            np.full(pairs, _GONE),
            np.concatenate([np.arange(pairs), np.arange(pairs)]),
            merges,
        )
    return regions.boxes.copy(), merges


@kernel
def _merge_all(
    regions: Regions,
    uses: np.ndarray,
    owners: np.ndarray,  # pair p has the ends 2p and 2p + 1; this is the region at each
    following: np.ndarray,  # the next end in a list of one region's ends, or -1
    first: np.ndarray,  # the start of each region's list
    met: np.ndarray,  # the last new region that each was found to touch
    scores: np.ndarray,  # each pair's similarity
    winners: np.ndarray,  # a tournament of pairs: node n beats 2n and 2n + 1
    merges: np.ndarray,
) -> None:
    segments, area = len(merges) + 1, 0.0
    for segment in range(segments):
        area += regions.sizes[segment]
    for end in range(len(owners)):
        following[end], first[owners[end]] = first[owners[end]], end
    for pair in range(len(scores)):
        scores[pair] = _similarity(regions, uses, area, owners[2 * pair], owners[2 * pair + 1])
    for node in range(len(scores) - 1, 0, -1):
        winners[node] = _winner(scores, winners, node)

    for step in range(len(merges)):
        new, a, b = segments + step, owners[2 * winners[1]], owners[2 * winners[1] + 1]
        merges[step, 0], merges[step, 1] = a, b
        _unite(regions, a, b, new)
        met[a] = met[b] = new
        for side in range(2):
            end = first[merges[step, side]]
            while end >= 0:
                pair, other, after = end >> 1, owners[end ^ 1], following[end]
                if scores[pair] != _GONE:
                    if met[other] == new:  # the merged pair, or a neighbour of both
                        scores[pair] = _GONE
                    else:
                        met[other] = owners[end] = new
                        following[end], first[new] = first[new], end
                        scores[pair] = _similarity(regions, uses, area, new, other)
                    _replay(scores, winners, pair)
                end = after


@subroutine
def _replay(scores: np.ndarray, winners: np.ndarray, pair: int) -> None:
    """Bring the tournament up to date after one pair's score has changed."""
    node = (len(scores) + pair) >> 1
    while node:
        before, winners[node] = winners[node], _winner(scores, winners, node)
        if winners[node] == before != pair:
            break
        node >>= 1


@subroutine
def _winner(scores: np.ndarray, winners: np.ndarray, node: int) -> int:
    left, right = winners[2 * node], winners[2 * node + 1]
    return left if scores[left] >= scores[right] else right


@subroutine
def _unite(regions: Regions, a: int, b: int, new: int) -> None:
    sizes, boxes, colours, textures, _ = regions
    sizes[new] = sizes[a] + sizes[b]
    for axis in range(2):
        boxes[new, axis] = min(boxes[a, axis], boxes[b, axis])
        boxes[new, axis + 2] = max(boxes[a, axis + 2], boxes[b, axis + 2])
    for counts in (colours, textures):  # a sum of counts is the size-weighted mean of histograms
        for place in range(counts.shape[1]):
            counts[new, place] = counts[a, place] + counts[b, place]


@subroutine
def _similarity(regions: Regions, uses: np.ndarray, area: float, a: int, b: int) -> float:
    sizes, boxes, colours, textures, _ = regions
    size, total = float(sizes[a] + sizes[b]), 0.0
    if uses[_COLOUR]:
        total += _intersection(colours, sizes, a, b) / 3
    if uses[_TEXTURE]:
        total += _intersection(textures, sizes, a, b) / (3 * ORIENTATIONS)
    if uses[_SIZE]:
        total += 1 - size / area
    if uses[_FILL]:
        width = max(boxes[a, 2], boxes[b, 2]) - min(boxes[a, 0], boxes[b, 0])
        height = max(boxes[a, 3], boxes[b, 3]) - min(boxes[a, 1], boxes[b, 1])
        total += 1 - (width * height - size) / area
    return total


@subroutine
def _intersection(counts: np.ndarray, sizes: np.ndarray, a: int, b: int) -> float:
    """The sum of the lesser counts per pixel. In integers it is exact, and can be vectorised."""
    shared = np.uint64(0)
    for place in range(counts.shape[1]):
        shared += min(counts[a, place] * sizes[b], counts[b, place] * sizes[a])
    return shared / (sizes[a] * sizes[b])
