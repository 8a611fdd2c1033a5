"""Tiles: rectangles of one map, `LANES` channels deep, copied to dense scratch memory.

Copying first lets every dtype and layout share the reducing loops, and keeps those loops in cache.
"""

import math
from typing import NamedTuple

import numpy as np

from sppnet.pooling.cpu.lanes import LANES, get, maximum, put, splat, transpose
from sppnet.pooling.cpu.memory import Memory, read, read_one
from sppnet.pooling.jit import subroutine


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
def cell_of(tile: Tile, y: int, x: int) -> int:
    return (y - tile.y0) * (tile.x1 - tile.x0) + x - tile.x0


@subroutine
def touched(edges: np.ndarray, strip: int, low: int, high: int) -> tuple[int, int]:
    """The cells from `low` to `high` that a strip touches."""
    return max(int(edges[strip, 0]), low), min(math.ceil(edges[strip, 1]), high)


@subroutine
def overlap(start: float, stop: float, cell: int) -> float:
    return min(stop, cell + 1.0) - max(start, float(cell))


@subroutine
def load_tile(
    maps: Memory,
    origin: int,
    strides: tuple[int, ...],
    channels: int,
    tile: Tile,
    cells: np.ndarray,
    square: np.ndarray,
) -> None:
    """Copy `channels` channels from `origin` on. May write `LANES` cells past the tile's end."""
    _, channel_stride, y_stride, x_stride = strides
    rows, run = tile.y1 - tile.y0, tile.x1 - tile.x0
    if y_stride == run * x_stride:  # the rows follow each other, so treat them as one
        rows, run = 1, rows * run
    for row in range(rows):
        start = origin + (tile.y0 + row) * y_stride + tile.x0 * x_stride
        if channel_stride == 1 or channels == 1:
            for x in range(run):
                put(cells, row * run + x, read(cells, maps, start + x * x_stride, channels))
        elif x_stride == 1:
            for x in range(0, run, LANES):
                for channel in range(LANES):
                    offset = start + min(channel, channels - 1) * channel_stride + x
                    put(square, channel, read(cells, maps, offset, run - x))
                transpose(square, cells, row * run + x)
        else:
            for x in range(run):
                put(cells, row * run + x, splat(cells, 0))
                for channel in range(channels):
                    value = read_one(cells, maps, start + channel * channel_stride + x * x_stride)
                    cells[(row * run + x) * LANES + channel] = value


@subroutine
def build_planes(tile: Tile, cells: np.ndarray, planes: int) -> None:
    """After the tile itself, plane p holds the maximum of the 2**p square at each cell."""
    width, height = tile.x1 - tile.x0, tile.y1 - tile.y0
    area = width * height
    for plane in range(1, planes):
        half = 1 << (plane - 1)
        for y in range(height - 2 * half + 1):
            start = (plane - 1) * area + y * width
            for top in range(start, start + width - 2 * half + 1):
                bottom = top + half * width
                upper = maximum(get(cells, top), get(cells, top + half))
                lower = maximum(get(cells, bottom), get(cells, bottom + half))
                put(cells, top + area, maximum(upper, lower))
