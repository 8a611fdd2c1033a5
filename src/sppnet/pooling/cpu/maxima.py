"""Folding the part of a level's bins that lies in a tile into their running maxima, as keys."""

from typing import Any

import numpy as np

from sppnet.jit import subroutine
from sppnet.pooling.cpu.keys import maximum
from sppnet.pooling.cpu.lanes import Pointer, get, on_stack, put
from sppnet.pooling.cpu.strips import touched
from sppnet.pooling.cpu.tiles import Tile
from sppnet.pooling.levels import MAX_SIDE, Level

_STRIPS = 2 * MAX_SIDE


@subroutine
def _max_of_run(cells: Pointer, first: int, count: int, step: int) -> Any:
    best = get(cells, first)
    for i in range(1, count):
        best = maximum(best, get(cells, first + i * step))
    return best


@subroutine
def _max_of_four(cells: Pointer, top: int, bottom: int, left: int, right: int) -> Any:
    upper = maximum(get(cells, top + left), get(cells, top + right))
    return maximum(upper, maximum(get(cells, bottom + left), get(cells, bottom + right)))


@subroutine
def scan_max(cells: Pointer, tile: Tile, edges: Pointer, level: Level, totals: Pointer) -> None:
    """Read every cell of each bin, two rows by two columns at a time."""
    width = tile.x1 - tile.x0
    for row in range(level.rows):
        y0, down = touched(edges, level.first_row + row, tile.y0, tile.y1)
        for column in range(level.columns if down > 0 else 0):
            x0, across = touched(edges, level.first_column + column, tile.x0, tile.x1)
            place = level.first_bin + row * level.columns + column
            best = get(totals, place)
            for y in range(0, down, 2):
                top, bottom = (y0 + y) * width + x0, (y0 + min(y + 1, down - 1)) * width + x0
                for x in range(0, across, 2):
                    best = maximum(
                        best, _max_of_four(cells, top, bottom, x, min(x + 1, across - 1))
                    )
            put(totals, place, best)


@subroutine
def build_planes(cells: Pointer, tile: Tile, planes: int) -> None:
    """After the tile itself, plane p holds the maximum of the 2**p square at each cell."""
    width, height = tile.x1 - tile.x0, tile.y1 - tile.y0
    area = width * height
    for plane in range(1, planes):
        half = 1 << (plane - 1)
        for y in range(height - 2 * half + 1):
            top = (plane - 1) * area + y * width
            for x in range(width - 2 * half + 1):
                put(
                    cells, top + area + x, _max_of_four(cells, top, top + half * width, x, x + half)
                )


@subroutine
def look_up_max(
    cells: Pointer, tile: Tile, planes: int, edges: Pointer, level: Level, totals: Pointer
) -> None:
    """Cover each bin with the largest squares that fit, four at a time; overlap does no harm.

    Every bin takes as many squares as the largest does, which keeps branches predictable. The
    tile must hold the whole window, and the totals need not be cleared.
    """
    rows, columns, width = level.rows, level.columns, tile.x1 - tile.x0
    starts, counts = on_stack(np.intp, _STRIPS), on_stack(np.intp, _STRIPS)
    near, far = on_stack(np.intp, _STRIPS), on_stack(np.intp, _STRIPS)
    shortest, tallest, widest = width, 0, 0
    for i in range(rows):
        starts[i], counts[i] = touched(edges, level.first_row + i, tile.y0, tile.y1)
        shortest, tallest = min(shortest, counts[i]), max(tallest, counts[i])
    for i in range(rows, rows + columns):
        starts[i], counts[i] = touched(edges, level.first_row + i, tile.x0, tile.x1)
        shortest, widest = min(shortest, counts[i]), max(widest, counts[i])
    plane = 0
    for larger in range(1, planes):
        plane += shortest >> larger > 0
    side, origin = 1 << plane, plane * width * (tile.y1 - tile.y0)
    for down in range(((tallest - 1) >> (plane + 1)) + 1):
        for across in range(((widest - 1) >> (plane + 1)) + 1):
            for i in range(rows + columns):
                shift = 2 * side * (down if i < rows else across)
                near[i] = starts[i] + min(shift, counts[i] - side)
                far[i] = starts[i] + min(shift + side, counts[i] - side)
            place = level.first_bin
            for row in range(rows):
                top, bottom = origin + near[row] * width, origin + far[row] * width
                for i in range(rows, rows + columns):
                    best = _max_of_four(cells, top, bottom, near[i], far[i])
                    if down + across > 0:
                        best = maximum(get(totals, place), best)
                    put(totals, place, best)
                    place += 1


@subroutine
def merge_max(fine: Level, coarse: Level, totals: Pointer) -> None:
    """Make a level from the finished bins of one that is a multiple of it."""
    down, across = fine.rows // coarse.rows, fine.columns // coarse.columns
    for row in range(coarse.rows):
        for column in range(coarse.columns):
            first = fine.first_bin + row * down * fine.columns + column * across
            best = _max_of_run(totals, first, across, 1)
            for y in range(1, down):
                best = maximum(best, _max_of_run(totals, first + y * fine.columns, across, 1))
            put(totals, coarse.first_bin + row * coarse.columns + column, best)
