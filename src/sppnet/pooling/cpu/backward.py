"""The backward kernel: sum each tile of the gradient in scratch memory, then write it once.

One thread owns a tile and takes its windows in order, so the bits never depend on the threads.
"""

from functools import cache
from typing import Any

import numpy as np

from sppnet.jit import kernel, subroutine
from sppnet.pooling.bins import IMAGE
from sppnet.pooling.cpu.lanes import (
    LANES,
    Pointer,
    add_at,
    add_where,
    get,
    on_stack,
    pointer_to,
    put,
    scalar_places,
    skip,
    zeros,
)
from sppnet.pooling.cpu.means import spread_mean
from sppnet.pooling.cpu.memory import Memory, prefetch, read, write
from sppnet.pooling.cpu.strips import level_at, touched
from sppnet.pooling.cpu.team import ALL_SHARES, Team, hand_out
from sppnet.pooling.cpu.tiles import Tile, area_of, count_tiles, frame_of, nth_tile
from sppnet.pooling.levels import Level

GRADIENT_TILE = 4096  # cells
_SMALL_BIN = 24  # cells; up to here, a masked add to each cell beats a scalar add for each lane


@subroutine
def _meets(frame: Tile, tile: Tile) -> bool:
    return frame.y0 < tile.y1 and tile.y0 < frame.y1 and frame.x0 < tile.x1 and tile.x0 < frame.x1


@subroutine
def _bins_in(tile: Tile, edges: Pointer, level: Level) -> tuple[int, int]:
    """The run of a level's bins whose rows reach the tile."""
    above = below = 0
    for row in range(level.first_row, level.first_row + level.rows):
        above += edges[2 * row + 1] <= tile.y0
        below += edges[2 * row] >= tile.y1
    first, end = above * level.columns, (level.rows - below) * level.columns
    return level.first_bin + first, level.first_bin + end


@subroutine
def _route(
    grad: Memory,
    winners: Memory,
    run: tuple[int, int, int, int],
    edges: Pointer,
    level: Level,
    tile: Tile,
    corner: int,
    cells: Pointer,
) -> None:
    """Add the gradients of a level's maxima to their winners, in a tile from cell `corner` on.

    `run` is the offset of the window's first bin, the step between bins, the lanes in use, and the
    step to the next window.
    """
    start, step, count, ahead = run
    values, places, width = on_stack(cells, LANES), on_stack(np.int32, LANES), tile.x1 - tile.x0
    for row in range(level.rows):
        y0, down = touched(edges, level.first_row + row, tile.y0, tile.y1)
        for column in range(level.columns if down > 0 else 0):
            x0, across = touched(edges, level.first_column + column, tile.x0, tile.x1)
            offset = start + (level.first_bin + row * level.columns + column) * step
            prefetch(values, grad, offset + ahead)
            prefetch(places, winners, offset + ahead)
            lanes, holders = read(values, grad, offset, count), read(places, winners, offset, count)
            if down * across > _SMALL_BIN:
                put(values, 0, lanes)
                put(places, 0, scalar_places(holders, corner, area_of(tile)))
                add_at(cells, places, values)
                continue
            for y in range(y0, y0 + down):
                for cell in range(y * width + x0, y * width + x0 + across):
                    put(cells, cell, add_where(get(cells, cell), lanes, holders, corner + cell))


@cache
def backward_kernel(is_max: bool) -> Any:
    def unpool_share(
        share: int,
        team: Team,
        scratch: np.ndarray,
        grad: Memory,
        winners: Memory,
        shape: tuple[int, ...],
        spans: np.ndarray,
        edges: np.ndarray,
        levels: np.ndarray,
        bins: int,
        order: np.ndarray,
        gradient: Memory,
    ) -> None:
        if share == ALL_SHARES:
            return hand_out(team)
        images, channels, height, width = shape
        grads = pointer_to(scratch[share])
        cells = skip(grads, bins)
        whole = Tile(0, 0, width, height)
        tiles, blocks = count_tiles(whole, GRADIENT_TILE), -(-channels // LANES)
        first = end = 0  # the run of `order` that lies on the image
        for task in range(share, images * tiles * blocks, team.shares):
            image, channel = task // (tiles * blocks), task % blocks * LANES
            while end < len(order) and spans[order[end], IMAGE] <= image:
                end += 1
            while first < end and spans[order[first], IMAGE] < image:
                first += 1
            tile = nth_tile(whole, GRADIENT_TILE, task // blocks % tiles)
            area, corner = area_of(tile), tile.y0 * width + tile.x0
            count = min(LANES, channels - channel)
            for cell in range(area + tile.x1 - tile.x0):  # the tile, and the line after it
                put(cells, cell, zeros(cells))
            for turn in range(first, end):
                k = order[turn]
                if not _meets(frame_of(spans, k), tile):
                    continue
                strips, start = pointer_to(edges[k]), k * bins * channels + channel
                ahead = (order[min(turn + 1, end - 1)] - k) * bins * channels
                for i in range(len(levels)):
                    level = level_at(levels, i)
                    if is_max:
                        run = start, channels, count, ahead
                        _route(grad, winners, run, strips, level, tile, corner, cells)
                        continue
                    for place in range(*_bins_in(tile, strips, level)):
                        offset = start + place * channels
                        prefetch(grads, grad, offset + ahead)
                        put(grads, place, read(grads, grad, offset, count))
                    spread_mean(cells, tile, strips, level, grads)
            for cell in range(area):
                offset = (image * height * width + corner + cell) * channels + channel
                write(gradient, offset, count, get(cells, cell), False)

    return kernel(unpool_share)
