"""Joining pixels into segments, as a forest of disjoint sets.

Indices in the kernels are unsigned, which spares Numba a test for negative ones at each access.
"""

import numpy as np

from sppnet.jit import kernel, subroutine

# Most edges change nothing, but which ones is unpredictable. So each batch is first sifted by a
# loop that has no branch to mispredict.
_BATCH = 128


@kernel
def join_similar(
    edges: np.ndarray,
    ends: np.ndarray,
    strides: np.ndarray,
    k: float,
    parents: np.ndarray,
    sizes: np.ndarray,
    limits: np.ndarray,
    borders: np.ndarray,
) -> int:
    """Join across edges within both segments' limits. The rest go to `borders` and are counted.

    An edge is 4 * pixel + direction, and those of weight w stop at `ends[w]`.
    """
    start, count = np.uint32(0), np.uint32(0)
    for weight in range(len(ends)):
        while start < ends[weight]:
            stop, kept = np.uint32(min(start + _BATCH, ends[weight])), count
            for place in range(start, stop):
                pixel = np.uint32(edges[place] >> 2)
                neighbour = np.uint32(pixel + strides[edges[place] & 3])
                a, b = _ancestor(parents, pixel), _ancestor(parents, neighbour)
                borders[kept, 0], borders[kept, 1] = a, b
                kept = np.uint32(kept + (a != b))
            for place in range(count, kept):
                a, b = _root(parents, borders[place, 0]), _root(parents, borders[place, 1])
                if a != b and weight <= min(limits[a], limits[b]):
                    joined = _join(parents, sizes, a, b)
                    limits[joined] = weight + k / sizes[joined]
                elif a != b:
                    borders[count, 0], borders[count, 1] = a, b
                    count = np.uint32(count + 1)
            start = stop
    return int(count)


@kernel
def join_small(borders: np.ndarray, least: int, parents: np.ndarray, sizes: np.ndarray) -> None:
    """Join across each border that has fewer than `least` pixels on one side."""
    for start in range(0, len(borders), _BATCH):
        kept = np.uint32(start)
        for place in range(kept, np.uint32(min(start + _BATCH, len(borders)))):
            a, b = _ancestor(parents, borders[place, 0]), _ancestor(parents, borders[place, 1])
            borders[kept, 0], borders[kept, 1] = a, b
            kept = np.uint32(kept + ((a != b) & (min(sizes[a], sizes[b]) < least)))
        for place in range(np.uint32(start), kept):
            a, b = _root(parents, borders[place, 0]), _root(parents, borders[place, 1])
            if a != b and min(sizes[a], sizes[b]) < least:
                _join(parents, sizes, a, b)


@kernel
def number(parents: np.ndarray, labels: np.ndarray) -> None:
    """Label each pixel with its tree's number, from 0."""
    count = 0
    for pixel in range(len(parents)):
        labels[pixel] = count
        count += parents[pixel] == pixel
    for pixel in range(len(parents)):
        labels[pixel] = labels[_root(parents, np.uint32(pixel))]


@subroutine
def _ancestor(parents: np.ndarray, pixel: np.uint32) -> np.uint32:
    """Nearly always the root, and found without a branch."""
    return parents[parents[parents[pixel]]]


@subroutine
def _root(parents: np.ndarray, pixel: np.uint32) -> np.uint32:
    root = parents[parents[pixel]]
    while parents[root] != root:
        above = parents[parents[root]]
        parents[root], root = above, above
    parents[pixel] = root
    return root


@subroutine
def _join(parents: np.ndarray, sizes: np.ndarray, a: np.uint32, b: np.uint32) -> np.uint32:
    larger, smaller = (a, b) if sizes[a] >= sizes[b] else (b, a)
    parents[smaller] = larger
    sizes[larger] += sizes[smaller]
    return larger
