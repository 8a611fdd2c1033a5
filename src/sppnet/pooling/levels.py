"""The levels of a pyramid, and where each one's strips and bins are stored."""

from collections.abc import Sequence
from operator import mul
from typing import NamedTuple

import numpy as np

Levels = Sequence[int | tuple[int, int]]

MAX_LEVELS = 32
MAX_SIDE = 256
MAX_BINS = MAX_SIDE**2


class Level(NamedTuple):
    """One grid of bins. A strip is one of its rows or columns; a bin is where two cross."""

    rows: int
    columns: int
    first_row: int  # among the strips of all levels
    first_column: int
    first_bin: int


def level_sides(levels: Levels) -> list[int]:
    """Check a user's levels and flatten them to rows, columns, rows, columns..."""
    if not isinstance(levels, Sequence) or not 1 <= len(levels) <= MAX_LEVELS:
        raise ValueError(f"levels must be a sequence of 1 to {MAX_LEVELS} levels, like (4, 2, 1)")
    sides = []
    for level in levels:
        if type(level) is int and 1 <= level <= MAX_SIDE:  # the usual case, at a third of the cost
            sides += [level, level]
            continue
        pair = level if isinstance(level, (tuple, list)) else (level, level)
        if len(pair) != 2 or not (_is_side(pair[0]) and _is_side(pair[1])):
            raise ValueError(
                f"a level is an integer from 1 to {MAX_SIDE} or a (rows, columns) pair of them, "
                f"not {level!r}"
            )
        sides += [int(pair[0]), int(pair[1])]
    if count_bins(sides) > MAX_BINS:
        raise ValueError(f"levels make {count_bins(sides)} bins; the limit is {MAX_BINS}")
    return sides


def _is_side(side: object) -> bool:
    return (
        isinstance(side, (int, np.integer))
        and type(side) is not bool
        and 1 <= int(side) <= MAX_SIDE
    )


def pair_up(sides: Sequence[int]) -> tuple[tuple[int, int], ...]:
    return tuple(zip(sides[::2], sides[1::2], strict=True))


def count_bins(sides: Sequence[int]) -> int:
    return sum(map(mul, sides[::2], sides[1::2]))


def lay_out(sides: Sequence[int]) -> list[Level]:
    levels, strips, bins = [], 0, 0
    for rows, columns in pair_up(sides):
        levels.append(Level(rows, columns, strips, strips + rows, bins))
        strips += rows + columns
        bins += rows * columns
    return levels


def list_strips(sides: Sequence[int]) -> list[tuple[int, int, int]]:
    """Every strip as (axis, i, n): the i-th of n along y (axis 1) or x (axis 0)."""
    return [(1 - place % 2, i, n) for place, n in enumerate(sides) for i in range(n)]


def find_sources(levels: Sequence[Level], nested: bool) -> list[tuple[Level, list[Level]]]:
    """Levels from fine to coarse, each with the earlier ones that it can be merged from."""
    ordered = sorted(levels, key=lambda level: -level.rows * level.columns)
    return [
        (level, [fine for fine in ordered[:place] if nested and _divides(level, fine)])
        for place, level in enumerate(ordered)
    ]


def _divides(coarse: Level, fine: Level) -> bool:
    return fine.rows % coarse.rows == 0 and fine.columns % coarse.columns == 0
