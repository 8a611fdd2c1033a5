"""The backward kernel: sum each tile of the gradient in scratch memory, then write it once.

One thread owns a tile and takes its windows in order, so the bits never depend on the threads.
"""

from functools import cache
from typing import Any

import numpy as np

from sppnet.pooling.bins import IMAGE, X0, X1, Y0, Y1
from sppnet.pooling.cpu.lanes import LANES, Pointer, get, on_stack, pointer_to, put, skip, zeros
from sppnet.pooling.cpu.means import spread_mean
from sppnet.pooling.cpu.memory import Memory, prefetch, read, write
from sppnet.pooling.cpu.strips import level_at
from sppnet.pooling.cpu.team import ALL_SHARES, Team, hand_out
from sppnet.pooling.cpu.tiles import Tile, area_of, count_tiles, nth_tile
from sppnet.pooling.jit import kernel, subroutine

GRADIENT_TILE = 4096  # cells


@subroutine
def _spread_max(holders: Pointer, grads: Pointer, first: int, area: int, cells: Pointer) -> None:
    """Add each gradient to its winner, if that is among the `area` cells from `first` on."""
    for lane in range(LANES):
        cell = min(np.uint32(holders[lane] - first), np.uint32(area))  # the rest hit a spare cell
        holders[lane] = cell * LANES + lane
    for lane in range(LANES):
        cells[np.uint32(holders[lane])] += grads[lane]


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
        grads, holders = pointer_to(scratch[share]), on_stack(np.int32, LANES)
        cells = skip(grads, bins)
        whole = Tile(np.intp(0), np.intp(0), width, height)
        task = end = 0
        for image in range(images):
            first = end
            while end < len(order) and spans[order[end], IMAGE] == image:
                end += 1
            for n in range(count_tiles(whole, GRADIENT_TILE)):
                tile = nth_tile(whole, GRADIENT_TILE, n)
                area, corner = area_of(tile), tile.y0 * width + tile.x0
                for channel in range(0, channels, LANES):
                    task += 1
                    if task % team.shares != share:
                        continue
                    count = min(LANES, channels - channel)
                    for cell in range(area + tile.x1 - tile.x0):
                        put(cells, cell, zeros(cells))
                    for turn in range(first, end):
                        k = order[turn]
                        ahead = (order[min(turn + 1, end - 1)] - k) * bins * channels
                        if spans[k, Y1] <= tile.y0 or spans[k, Y0] >= tile.y1:
                            continue
                        if spans[k, X1] <= tile.x0 or spans[k, X0] >= tile.x1:
                            continue
                        for place in range(bins):
                            offset = (k * bins + place) * channels + channel
                            prefetch(grads, grad, offset + ahead)
                            put(grads, 0 if is_max else place, read(grads, grad, offset, count))
                            if is_max:
                                prefetch(holders, winners, offset + ahead)
                                put(holders, 0, read(holders, winners, offset, count))
                                _spread_max(holders, grads, corner, area, cells)
                        if not is_max:
                            for i in range(len(levels)):
                                spread_mean(
                                    cells, tile, pointer_to(edges[k]), level_at(levels, i), grads
                                )
                    for cell in range(area):
                        offset = (image * height * width + corner + cell) * channels + channel
                        write(gradient, offset, count, get(cells, cell), False)

    return kernel(unpool_share)
