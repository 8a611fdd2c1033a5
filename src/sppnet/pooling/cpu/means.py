"""Weighted means of the part of a level's bins that lies in a tile, and their transpose.

Both go through a `line` of cells: one row of bins, already averaged down but not yet across.
"""

from typing import Any

import numpy as np

from sppnet.jit import subroutine
from sppnet.pooling.cpu.lanes import Pointer, add, get, on_stack, put, scaled, zeros
from sppnet.pooling.cpu.strips import touched, weigh
from sppnet.pooling.cpu.tiles import Tile
from sppnet.pooling.levels import MAX_SIDE, Level

_SPANS, _WEIGHTS = 2 * MAX_SIDE, 3 * MAX_SIDE


@subroutine
def _gather(cells: Pointer, first: int, count: int, step: int, weights: tuple) -> Any:
    head, middle, tail = weights
    total = scaled(get(cells, first), head)
    if count == 1:
        return total
    total = add(total, scaled(get(cells, first + (count - 1) * step), tail))
    if count == 2:
        return total
    inner = get(cells, first + step)
    for i in range(2, count - 1):
        inner = add(inner, get(cells, first + i * step))
    return add(total, scaled(inner, middle))


@subroutine
def _scatter(lanes: Any, cells: Pointer, first: int, count: int, step: int, weights: tuple) -> None:
    head, middle, tail = weights
    put(cells, first, add(get(cells, first), scaled(lanes, head)))
    for i in range(1, count):
        share = scaled(lanes, middle if i < count - 1 else tail)
        put(cells, first + i * step, add(get(cells, first + i * step), share))


@subroutine
def _weigh_columns(
    tile: Tile, edges: Pointer, level: Level, spans: Pointer, weights: Pointer
) -> tuple[int, int]:
    """Note each column's cells and weights, to serve all rows. Returns the cells they span."""
    for i in range(level.columns):
        x, count = touched(edges, level.first_column + i, tile.x0, tile.x1)
        spans[2 * i], spans[2 * i + 1] = x, count
        weights[3 * i], weights[3 * i + 1], weights[3 * i + 2] = weigh(
            edges, level.first_column + i, tile.x0 + x, count
        )
    return spans[0], x + count


@subroutine
def scan_mean(cells: Pointer, tile: Tile, edges: Pointer, level: Level, totals: Pointer) -> None:
    width = tile.x1 - tile.x0
    line = width * (tile.y1 - tile.y0)  # it follows the tile
    spans, weights = on_stack(np.intp, _SPANS), on_stack(cells, _WEIGHTS)
    left, right = _weigh_columns(tile, edges, level, spans, weights)
    for row in range(level.rows):
        y, down = touched(edges, level.first_row + row, tile.y0, tile.y1)
        if down <= 0:
            continue
        row_weights = weigh(edges, level.first_row + row, tile.y0 + y, down)
        for x in range(left, right):
            put(cells, line + x, _gather(cells, y * width + x, down, width, row_weights))
        for i in range(level.columns):
            if spans[2 * i + 1] > 0:
                place = level.first_bin + row * level.columns + i
                own = weights[3 * i], weights[3 * i + 1], weights[3 * i + 2]
                mean = _gather(cells, line + spans[2 * i], spans[2 * i + 1], 1, own)
                put(totals, place, add(get(totals, place), mean))


@subroutine
def spread_mean(cells: Pointer, tile: Tile, edges: Pointer, level: Level, grads: Pointer) -> None:
    """Expects the line to be zero, and leaves it so."""
    width = tile.x1 - tile.x0
    line = width * (tile.y1 - tile.y0)
    spans, weights = on_stack(np.intp, _SPANS), on_stack(cells, _WEIGHTS)
    left, right = _weigh_columns(tile, edges, level, spans, weights)
    for row in range(level.rows):
        y, down = touched(edges, level.first_row + row, tile.y0, tile.y1)
        if down <= 0:
            continue
        for i in range(level.columns):
            if spans[2 * i + 1] > 0:
                grad = get(grads, level.first_bin + row * level.columns + i)
                own = weights[3 * i], weights[3 * i + 1], weights[3 * i + 2]
                _scatter(grad, cells, line + spans[2 * i], spans[2 * i + 1], 1, own)
        row_weights = weigh(edges, level.first_row + row, tile.y0 + y, down)
        for x in range(left, right):
            _scatter(get(cells, line + x), cells, y * width + x, down, width, row_weights)
            put(cells, line + x, zeros(cells))


@subroutine
def merge_mean(fine: Level, coarse: Level, totals: Pointer) -> None:
    """Make a level from the finished bins of one that is a multiple of it."""
    down, across = fine.rows // coarse.rows, fine.columns // coarse.columns
    share = 1 / (down * across)
    for row in range(coarse.rows):
        for column in range(coarse.columns):
            first = fine.first_bin + row * down * fine.columns + column * across
            mean = zeros(totals)
            for y in range(down):
                start = first + y * fine.columns
                mean = add(mean, _gather(totals, start, across, 1, (share, share, share)))
            put(totals, coarse.first_bin + row * coarse.columns + column, mean)
