"""The forward kernel: for each job and block of channels, load tiles and reduce their bins."""

from functools import cache
from typing import Any

import numpy as np

from sppnet.pooling.cpu.jobs import COST, END, FIRST, IMAGE, PLANES, TILE_CELLS, X0, X1, Y0, Y1
from sppnet.pooling.cpu.lanes import LANES, get, put, splat
from sppnet.pooling.cpu.memory import Memory, fence, write
from sppnet.pooling.cpu.reducers import (
    level_at,
    merge_level,
    reduce_max,
    reduce_mean,
    reduce_tracked_max,
)
from sppnet.pooling.cpu.tiles import Tile, build_planes, count_tiles, load_tile, nth_tile
from sppnet.pooling.jit import kernel

SOURCE = 5  # the column of `levels` naming the level to merge from, or -1 to read the map


@cache
def forward_kernel(is_max: bool, tracks: bool) -> Any:
    """The flags are constants to Numba, so a process compiles only the reducers that it uses."""
    identity = -np.inf if is_max else 0.0

    def pool_share(
        share: int,
        shares: int,
        scratch: np.ndarray,
        maps: Memory,
        shape: tuple[int, ...],
        strides: tuple[int, ...],
        edges: np.ndarray,
        levels: np.ndarray,
        bins: int,
        order: np.ndarray,
        jobs: np.ndarray,
        cost: int,
        pooled: Memory,
        winners: Memory,
        stream: bool,
    ) -> None:
        channels, width = shape[1], shape[3]
        square, totals = scratch, scratch[LANES * LANES :]
        holders = totals[bins * LANES :].view(np.int32)
        cells = totals[2 * bins * LANES :]
        cost_per_share, spent = cost * -(-channels // LANES) // shares + 1, 0
        for job in jobs:
            frame = Tile(job[X0], job[Y0], job[X1], job[Y1])
            tiles = count_tiles(frame, job[TILE_CELLS])
            line = cells[job[TILE_CELLS] * LANES :]
            for channel in range(0, channels, LANES):
                spent += job[COST]
                if (spent - job[COST] // 2 - 1) // cost_per_share != share:
                    continue
                count = min(LANES, channels - channel)
                origin = job[IMAGE] * strides[0] + channel * strides[1]
                for n in range(tiles):  # only a job of one window has several
                    tile = nth_tile(frame, job[TILE_CELLS], n)
                    load_tile(maps, origin, strides, count, tile, cells, square)
                    if is_max and not tracks:
                        build_planes(tile, cells, job[PLANES])
                    for k in order[job[FIRST] : job[END]]:
                        if n == 0:
                            for place in range(bins):
                                put(totals, place, splat(totals, identity))
                        for i in range(len(levels)):
                            level, source = level_at(levels, i), levels[i, SOURCE]
                            if tracks:
                                reduce_tracked_max(
                                    cells, tile, width, edges[k], level, totals, holders
                                )
                            elif source >= 0:
                                if n == tiles - 1:
                                    merge_level(level_at(levels, source), level, is_max, totals)
                            elif is_max:
                                reduce_max(cells, tile, job[PLANES], edges[k], level, totals)
                            else:
                                reduce_mean(cells, tile, edges[k], level, totals, line)
                        if n == tiles - 1:
                            for place in range(bins):
                                offset = (k * bins + place) * channels + channel
                                write(pooled, offset, count, get(totals, place), stream)
                                if tracks:
                                    write(winners, offset, count, get(holders, place), stream)
        fence()

    return kernel(pool_share)
