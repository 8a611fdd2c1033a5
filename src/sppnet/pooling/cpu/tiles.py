"""Tiles: rectangles of one map, `LANES` channels deep, copied to dense scratch memory.

Copying first lets every dtype and layout share the reducing loops, and keeps those loops in cache.
"""

import math
from typing import NamedTuple

import numpy as np

from sppnet.jit import subroutine
from sppnet.pooling.bins import X0, X1, Y0, Y1
from sppnet.pooling.cpu.keys import encode
from sppnet.pooling.cpu.lanes import LANES, Pointer, get, put, skip, transpose
from sppnet.pooling.cpu.memory import Memory, prefetch, read, read_one

STAGING = 2 * LANES
CELLS_AHEAD = 32


class Tile(NamedTuple):
    x0: int
    y0: int
    x1: int
    y1: int


@subroutine
def count_tiles(frame: Tile, cells: int) -> int:
    width, height = frame.x1 - frame.x0, frame.y1 - frame.y0
    return -(-width // cells) * -(-height // max(1, cells // width))


@subroutine
def nth_tile(frame: Tile, cells: int, n: int) -> Tile:
    """Tiles are bands of whole rows, or pieces of one row, so cells come in row-major order."""
    width = frame.x1 - frame.x0
    rows, pieces = max(1, cells // width), -(-width // cells)
    x0, y0 = frame.x0 + n % pieces * cells, frame.y0 + n // pieces * rows
    return Tile(x0, y0, min(x0 + cells, frame.x1), min(y0 + rows, frame.y1))


@subroutine
def area_of(tile: Tile) -> int:
    return (tile.x1 - tile.x0) * (tile.y1 - tile.y0)


@subroutine
def frame_of(spans: np.ndarray, k: int) -> Tile:
    """The cells that a window touches."""
    x1, y1 = math.ceil(spans[k, X1]), math.ceil(spans[k, Y1])
    return Tile(int(spans[k, X0]), int(spans[k, Y0]), x1, y1)


@subroutine
def load_tile(
    maps: Memory,
    origin: int,
    strides: tuple[int, ...],
    map_width: int,
    channels: int,
    tile: Tile,
    cells: Pointer,
    floats: Pointer,
) -> None:
    """Copy `channels` channels from `origin` on. `floats` is room for `STAGING` vectors."""
    _, channel_stride, y_stride, x_stride = strides
    rows, run = tile.y1 - tile.y0, tile.x1 - tile.x0
    if run == map_width and y_stride == run * x_stride:  # the rows follow on, so take them as one
        rows, run = 1, rows * run
    for row in range(rows):
        start = origin + (tile.y0 + row) * y_stride + tile.x0 * x_stride
        line, number = skip(cells, row * run), (tile.y0 + row) * map_width + tile.x0
        if channel_stride == 1 or channels == 1:
            for x in range(run):
                prefetch(floats, maps, start + (x + CELLS_AHEAD) * x_stride)
                lanes = read(floats, maps, start + x * x_stride, channels)
                put(line, x, encode(cells, lanes, number + x))
            continue
        for x in range(0, run, LANES):
            count = min(LANES, run - x)
            for channel in range(LANES):
                offset = start + min(channel, channels - 1) * channel_stride + x * x_stride
                if x_stride == 1:
                    prefetch(floats, maps, offset + 2 * LANES)
                    put(floats, LANES + channel, read(floats, maps, offset, count))
                else:
                    for i in range(count):
                        value = read_one(floats, maps, offset + i * x_stride)
                        floats[(LANES + channel) * LANES + i] = value
            transpose(skip(floats, LANES), floats)
            for i in range(count):
                put(line, x + i, encode(cells, get(floats, i), number + x + i))
