"""The backward kernel: sum each tile of the gradient in scratch memory, then write it once.

One thread owns a tile and takes its windows in order, so the bits never depend on the threads.
"""

from functools import cache
from typing import Any

import numpy as np

from sppnet.pooling.cpu.jobs import X0, X1, Y0, Y1
from sppnet.pooling.cpu.lanes import LANES, add_scaled, get, put, splat
from sppnet.pooling.cpu.memory import Memory, read, write
from sppnet.pooling.cpu.reducers import level_at
from sppnet.pooling.cpu.tiles import Tile, cell_of, count_tiles, nth_tile, overlap, touched
from sppnet.pooling.jit import kernel, subroutine
from sppnet.pooling.levels import Level

GRADIENT_TILE = 4096  # cells


@subroutine
def _spread_mean(
    shares: np.ndarray,
    tile: Tile,
    edges: np.ndarray,
    level: Level,
    cells: np.ndarray,
    line: np.ndarray,
) -> None:
    """The transpose of `reduce_mean`: a row of bins to a line, and the line to the rows."""
    left = touched(edges, level.first_column, tile.x0, tile.x1)[0]
    right = touched(edges, level.first_column + level.columns - 1, tile.x0, tile.x1)[1]
    for row in range(level.rows):
        y0, y1 = touched(edges, level.first_row + row, tile.y0, tile.y1)
        if y0 >= y1:
            continue
        reached = left
        for column in range(level.columns):
            strip = level.first_column + column
            x0, x1 = touched(edges, strip, tile.x0, tile.x1)
            start, stop = edges[strip, 0], edges[strip, 1]
            share = get(shares, level.first_bin + row * level.columns + column)
            scale = 1 / (stop - start)
            for x in range(x0, x1):
                total = get(line, x - left) if x < reached else splat(line, 0)
                put(line, x - left, add_scaled(total, share, overlap(start, stop, x) * scale))
            reached = x1
        start, stop = edges[level.first_row + row, 0], edges[level.first_row + row, 1]
        for y in range(y0, y1):
            weight, first = overlap(start, stop, y) / (stop - start), cell_of(tile, y, left)
            for x in range(right - left):
                put(cells, first + x, add_scaled(get(cells, first + x), get(line, x), weight))


@subroutine
def _spread_max(
    shares: np.ndarray, holders: np.ndarray, count: int, first: int, area: int, cells: np.ndarray
) -> None:
    """Add each share to its winner, if that is among the `area` cells from `first` on."""
    for value in range(count):
        cell = min(np.uint64(holders[value] - first), np.uint64(area))  # the rest hit a spare cell
        cells[cell * np.uint64(LANES) + np.uint64(value % LANES)] += shares[value]


@cache
def backward_kernel(is_max: bool) -> Any:
    def unpool_share(
        share: int,
        shares: int,
        scratch: np.ndarray,
        grad: Memory,
        winners: Memory,
        shape: tuple[int, ...],
        frames: np.ndarray,
        edges: np.ndarray,
        levels: np.ndarray,
        bins: int,
        order: np.ndarray,
        gradient: Memory,
    ) -> None:
        images, channels, height, width = shape
        grads, holders = scratch, scratch[bins * LANES :].view(np.int32)
        cells = scratch[2 * bins * LANES :]
        whole = Tile(np.intp(0), np.intp(0), width, height)
        task = end = 0
        for image in range(images):
            first = end
            while end < len(order) and frames[order[end], 0] == image:
                end += 1
            for n in range(count_tiles(whole, GRADIENT_TILE)):
                tile = nth_tile(whole, GRADIENT_TILE, n)
                area, corner = cell_of(tile, tile.y1, tile.x0), tile.y0 * width + tile.x0
                for channel in range(0, channels, LANES):
                    task += 1
                    if task % shares != share:
                        continue
                    count = min(LANES, channels - channel)
                    for cell in range(area + 1):
                        put(cells, cell, splat(cells, 0))
                    for k in order[first:end]:
                        if frames[k, Y1] <= tile.y0 or frames[k, Y0] >= tile.y1:
                            continue
                        if frames[k, X1] <= tile.x0 or frames[k, X0] >= tile.x1:
                            continue
                        for place in range(bins):
                            offset = (k * bins + place) * channels + channel
                            put(grads, place, read(grads, grad, offset, count))
                            if is_max:
                                put(holders, place, read(holders, winners, offset, count))
                        if is_max:
                            _spread_max(grads, holders, bins * LANES, corner, area, cells)
                        else:
                            line = cells[area * LANES :]
                            for i in range(len(levels)):
                                level = level_at(levels, i)
                                _spread_mean(grads, tile, edges[k], level, cells, line)
                    for cell in range(area):
                        offset = (image * height * width + corner + cell) * channels + channel
                        write(gradient, offset, count, get(cells, cell), False)

    return kernel(unpool_share)
