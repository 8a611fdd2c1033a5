"""Averages of whole maps in one pass over their memory.

Whole-cell bins overlap, so a level's averages can't be merged from another's. Instead the edges of
all levels cut the map into patches; each is summed once, and every bin is a rectangle of them.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sppnet.jit import kernel, subroutine
from sppnet.pooling.bins import X1, Y1, Bins
from sppnet.pooling.cpu.lanes import (
    LANES,
    Pointer,
    add,
    get,
    pointer_to,
    put,
    scaled,
    skip,
    transpose,
    zeros,
)
from sppnet.pooling.cpu.memory import Memory, prefetch, read, write
from sppnet.pooling.cpu.strips import find_edges
from sppnet.pooling.cpu.team import ALL_SHARES, Team, hand_out
from sppnet.pooling.cpu.tiles import CELLS_AHEAD
from sppnet.pooling.levels import lay_out

_LONGEST_SIDE = 1024  # cells; this bounds the scratch memory, and the rounding error of a sum
_MOST_CUTS = 32  # on a side; with more, summing patches into bins costs more than it saves


class Patches(NamedTuple):
    ys: np.ndarray  # the cuts, from 0 to the map's height
    xs: np.ndarray
    ranges: np.ndarray  # (bins, 4): each bin's first and end patch down, then across
    shares: np.ndarray  # (bins,): one over each bin's area, padding included


@lru_cache(maxsize=64)
def find_patches(bins: Bins, strides: tuple[int, ...]) -> Patches | None:
    """The patches of whole maps with these strides, or None if tiles would serve them better."""
    height, width = int(bins.spans[0, Y1]), int(bins.spans[0, X1])
    if max(height, width) > _LONGEST_SIDE:
        return None
    down, across = find_edges(bins)[0].astype(np.int64)[_strips_of_bins(bins.sides)]
    shares = 1 / (np.diff(down) * np.diff(across)).ravel()
    down, across = down.clip(0, height), across.clip(0, width)
    ys, xs = np.union1d(down, [0, height]), np.union1d(across, [0, width])
    saves_transposes = (len(ys) - 1) * -(-width // LANES) * LANES < height * width
    suits_layout = strides[1] == 1 or (strides[3] == 1 and saves_transposes)
    if max(len(ys), len(xs)) > _MOST_CUTS or not suits_layout:
        return None
    return Patches(ys, xs, np.hstack([ys.searchsorted(down), xs.searchsorted(across)]), shares)


@lru_cache(maxsize=64)
def _strips_of_bins(sides: tuple[int, ...]) -> np.ndarray:
    """(2, bins): the row strip of each bin, and its column strip."""
    pairs = [
        (level.first_row + row, level.first_column + column)
        for level in lay_out(sides)
        for row, column in np.ndindex(level.rows, level.columns)
    ]
    return np.array(pairs).T


def count_vectors(patches: Patches, width: int) -> int:
    """The scratch memory that a thread needs: the patches, a line, and a line for each band."""
    return len(patches.ys) * (len(patches.xs) + width + LANES)


@subroutine
def _sum_cells(
    maps: Memory, origin: int, strides: tuple[int, ...], count: int, patches: Patches, sums: Pointer
) -> None:
    """For maps whose channels are neighbours in memory."""
    ys, xs, columns = patches.ys, patches.xs, len(patches.xs) - 1
    for band in range(len(ys) - 1):
        for y in range(ys[band], ys[band + 1]):
            for column in range(columns):
                total, place = zeros(sums), band * columns + column
                for x in range(xs[column], xs[column + 1]):
                    offset = origin + y * strides[2] + x * strides[3]
                    prefetch(sums, maps, offset + CELLS_AHEAD * strides[3])
                    total = add(total, read(sums, maps, offset, count))
                put(sums, place, total if y == ys[band] else add(get(sums, place), total))


@subroutine
def _sum_rows(
    maps: Memory, origin: int, strides: tuple[int, ...], count: int, patches: Patches, sums: Pointer
) -> None:
    """For maps whose rows are dense: add up each band of rows first, and transpose only that."""
    ys, xs, bands, columns = patches.ys, patches.xs, len(patches.ys) - 1, len(patches.xs) - 1
    width = xs[columns]
    pitch, line = -(-width // LANES) * LANES, skip(sums, bands * columns)
    squares = skip(line, pitch)
    for channel in range(LANES):
        start = origin + min(channel, count - 1) * strides[1]
        for band in range(bands):
            for x in range(0, width, LANES):
                total = zeros(sums)
                for y in range(ys[band], ys[band + 1]):
                    offset = start + y * strides[2] + x
                    prefetch(sums, maps, offset + strides[1])
                    total = add(total, read(sums, maps, offset, width - x))
                put(squares, band * pitch + x + channel, total)
    for band in range(bands):
        for x in range(0, width, LANES):
            transpose(skip(squares, band * pitch + x), skip(line, x))
        for column in range(columns):
            total = zeros(sums)
            for x in range(xs[column], xs[column + 1]):
                total = add(total, get(line, x))
            put(sums, band * columns + column, total)


@kernel
def average_share(
    share: int,
    team: Team,
    scratch: np.ndarray,
    maps: Memory,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    patches: Patches,
    pooled: Memory,
) -> None:
    if share == ALL_SHARES:
        return hand_out(team)
    sums, channels, ranges = pointer_to(scratch[share]), shape[1], patches.ranges
    blocks, columns = -(-channels // LANES), len(patches.xs) - 1
    tasks = shape[0] * blocks
    for task in range(tasks * share // team.shares, tasks * (share + 1) // team.shares):
        image, channel = task // blocks, task % blocks * LANES
        origin, count = image * strides[0] + channel * strides[1], min(LANES, channels - channel)
        if strides[1] == 1:
            _sum_cells(maps, origin, strides, count, patches, sums)
        else:
            _sum_rows(maps, origin, strides, count, patches, sums)
        for place in range(len(ranges)):
            total = zeros(sums)
            for band in range(ranges[place, 0], ranges[place, 1]):
                part = zeros(sums)
                for column in range(ranges[place, 2], ranges[place, 3]):
                    part = add(part, get(sums, band * columns + column))
                total = add(total, part)
            offset = (image * len(ranges) + place) * channels + channel
            write(pooled, offset, count, scaled(total, patches.shares[place]), False)
