"""Reducing the part of one level's bins that lies in a tile, into running `totals`."""

import numpy as np

from sppnet.pooling.cpu.lanes import add_scaled, challenge, get, maximum, put, splat
from sppnet.pooling.cpu.tiles import Tile, cell_of, overlap, touched
from sppnet.pooling.jit import subroutine
from sppnet.pooling.levels import Level


@subroutine
def level_at(levels: np.ndarray, n: int) -> Level:
    return Level(levels[n, 0], levels[n, 1], levels[n, 2], levels[n, 3], levels[n, 4])


@subroutine
def reduce_max(
    cells: np.ndarray, tile: Tile, planes: int, edges: np.ndarray, level: Level, totals: np.ndarray
) -> None:
    """Cover each bin with the largest squares that fit, four at a time. Overlap does no harm."""
    width, area = tile.x1 - tile.x0, (tile.x1 - tile.x0) * (tile.y1 - tile.y0)
    for row in range(level.rows):
        y0, y1 = touched(edges, level.first_row + row, tile.y0, tile.y1)
        for column in range(level.columns):
            x0, x1 = touched(edges, level.first_column + column, tile.x0, tile.x1)
            shorter = min(y1 - y0, x1 - x0)
            plane = min(planes - 1, (shorter >= 2) + (shorter >= 4) + (shorter >= 8))
            side, origin = 1 << plane, plane * area + cell_of(tile, 0, 0)
            place = level.first_bin + row * level.columns + column
            best = get(totals, place)
            y = y0
            while y < y1:
                top = origin + min(y, y1 - side) * width
                bottom = origin + min(y + side, y1 - side) * width
                x = x0
                while x < x1:
                    left, right = min(x, x1 - side), min(x + side, x1 - side)
                    upper = maximum(get(cells, top + left), get(cells, top + right))
                    lower = maximum(get(cells, bottom + left), get(cells, bottom + right))
                    best = maximum(best, maximum(upper, lower))
                    x += 2 * side
                y += 2 * side
            put(totals, place, best)


@subroutine
def reduce_tracked_max(
    cells: np.ndarray,
    tile: Tile,
    map_width: int,
    edges: np.ndarray,
    level: Level,
    totals: np.ndarray,
    winners: np.ndarray,
) -> None:
    """Scan each bin in row-major order, so that the first of equal cells wins."""
    for row in range(level.rows):
        y0, y1 = touched(edges, level.first_row + row, tile.y0, tile.y1)
        top = max(int(edges[level.first_row + row, 0]), 0)
        for column in range(level.columns):
            x0, x1 = touched(edges, level.first_column + column, tile.x0, tile.x1)
            left = max(int(edges[level.first_column + column, 0]), 0)
            place = level.first_bin + row * level.columns + column
            best, holders = get(totals, place), get(winners, place)
            if y0 == top and x0 == left:  # the first cell holds a bin that is all -inf
                holders = splat(winners, top * map_width + left)
            for y in range(y0, y1):
                start = cell_of(tile, y, 0)
                for x in range(x0, x1):
                    lanes = get(cells, start + x)
                    best, holders = challenge(best, holders, lanes, y * map_width + x)
            put(totals, place, best)
            put(winners, place, holders)


@subroutine
def reduce_mean(
    cells: np.ndarray,
    tile: Tile,
    edges: np.ndarray,
    level: Level,
    totals: np.ndarray,
    line: np.ndarray,
) -> None:
    """Average each row of bins down to one line of cells, then each bin's part of the line."""
    left = touched(edges, level.first_column, tile.x0, tile.x1)[0]
    right = touched(edges, level.first_column + level.columns - 1, tile.x0, tile.x1)[1]
    for row in range(level.rows):
        y0, y1 = touched(edges, level.first_row + row, tile.y0, tile.y1)
        if y0 >= y1:
            continue
        start, stop = edges[level.first_row + row, 0], edges[level.first_row + row, 1]
        for y in range(y0, y1):
            weight, first = overlap(start, stop, y) / (stop - start), cell_of(tile, y, left)
            for x in range(right - left):
                total = get(line, x) if y > y0 else splat(line, 0)
                put(line, x, add_scaled(total, get(cells, first + x), weight))
        for column in range(level.columns):
            strip, place = level.first_column + column, level.first_bin + row * level.columns
            x0, x1 = touched(edges, strip, tile.x0, tile.x1)
            start, stop = edges[strip, 0], edges[strip, 1]
            total, scale = get(totals, place + column), 1 / (stop - start)
            for x in range(x0, x1):
                total = add_scaled(total, get(line, x - left), overlap(start, stop, x) * scale)
            put(totals, place + column, total)


@subroutine
def merge_level(fine: Level, coarse: Level, is_max: bool, totals: np.ndarray) -> None:
    """Make a level from the finished bins of one that is a multiple of it."""
    down, across = fine.rows // coarse.rows, fine.columns // coarse.columns
    weight = 1 / (down * across)
    for row in range(coarse.rows):
        for column in range(coarse.columns):
            place = coarse.first_bin + row * coarse.columns + column
            total = get(totals, place)
            for y in range(row * down, (row + 1) * down):
                first = fine.first_bin + y * fine.columns + column * across
                for part in range(first, first + across):
                    lanes = get(totals, part)
                    total = maximum(total, lanes) if is_max else add_scaled(total, lanes, weight)
            put(totals, place, total)
