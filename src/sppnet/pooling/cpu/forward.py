"""The forward kernel: for each job and block of channels, load tiles and reduce their bins."""

from functools import cache
from typing import Any

import numpy as np

from sppnet.jit import kernel
from sppnet.pooling.bins import IMAGE, X0, X1, Y0, Y1
from sppnet.pooling.cpu.jobs import COST, END, FIRST, PLANES, TILE_CELLS
from sppnet.pooling.cpu.keys import as_keys, cells_of, decode, lowest
from sppnet.pooling.cpu.lanes import LANES, get, pointer_to, put, skip, zeros
from sppnet.pooling.cpu.maxima import build_planes, look_up_max, merge_max, scan_max
from sppnet.pooling.cpu.means import merge_mean, scan_mean
from sppnet.pooling.cpu.memory import Memory, fence, prefetch, write
from sppnet.pooling.cpu.strips import SOURCE, level_at
from sppnet.pooling.cpu.team import ALL_SHARES, Team, hand_out
from sppnet.pooling.cpu.tiles import STAGING, Tile, count_tiles, load_tile, nth_tile


@cache
def forward_kernel(is_max: bool, tracks: bool) -> Any:
    """The flags are constants to Numba, so a process compiles only the reducers that it uses."""

    def pool_share(
        share: int,
        team: Team,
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
        if share == ALL_SHARES:
            return hand_out(team)
        channels, width = shape[1], shape[3]
        floats = pointer_to(scratch[share])
        if is_max:
            totals = as_keys(skip(floats, STAGING), tracks)
            nothing = lowest(totals)
        else:
            totals, nothing = skip(floats, STAGING), zeros(floats)
        cells = skip(totals, bins)
        cost_per_share, spent = cost * -(-channels // LANES) // team.shares + 1, 0
        for job in jobs:
            frame = Tile(job[X0], job[Y0], job[X1], job[Y1])
            tiles = count_tiles(frame, job[TILE_CELLS])
            looks_up = is_max and job[PLANES] > 1
            for channel in range(0, channels, LANES):
                spent += job[COST]
                if (spent - job[COST] // 2 - 1) // cost_per_share != share:
                    continue
                count = min(LANES, channels - channel)
                origin = job[IMAGE] * strides[0] + channel * strides[1]
                for n in range(tiles):  # only a job of one window has several
                    tile = nth_tile(frame, job[TILE_CELLS], n)
                    load_tile(maps, origin, strides, width, count, tile, cells, floats)
                    if is_max:
                        build_planes(cells, tile, job[PLANES])
                    for k in order[job[FIRST] : job[END]]:
                        strips, start = pointer_to(edges[k]), k * bins * channels + channel
                        for place in range(bins if n == 0 else 0):
                            if not stream:
                                prefetch(floats, pooled, start + place * channels)
                            if not looks_up:
                                put(totals, place, nothing)
                        for i in range(len(levels)):
                            level, source = level_at(levels, i), levels[i, SOURCE]
                            if source >= 0:
                                if n < tiles - 1:
                                    continue
                                if is_max:
                                    merge_max(level_at(levels, source), level, totals)
                                else:
                                    merge_mean(level_at(levels, source), level, totals)
                            elif not is_max:
                                scan_mean(cells, tile, strips, level, totals)
                            elif looks_up:
                                look_up_max(cells, tile, job[PLANES], strips, level, totals)
                            else:
                                scan_max(cells, tile, strips, level, totals)
                        for place in range(bins if n == tiles - 1 else 0):
                            offset, total = start + place * channels, get(totals, place)
                            write(pooled, offset, count, decode(floats, total), stream)
                            if tracks:
                                write(winners, offset, count, cells_of(total), stream)
        fence()

    return kernel(pool_share)
