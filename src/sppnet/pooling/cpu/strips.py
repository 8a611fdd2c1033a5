"""Levels and strips as the kernels see them: cut down to one tile."""

import math
from functools import lru_cache

import numpy as np

from sppnet.jit import kernel, subroutine
from sppnet.pooling import rules
from sppnet.pooling.bins import X0, X1, Bins
from sppnet.pooling.cpu.lanes import Pointer, on_stack
from sppnet.pooling.levels import Level, list_strips

SOURCE = len(Level._fields)  # in a table of levels, the row of the level to merge from, or -1
_SLOTS = 512  # one for each axis and each length below 256
_RULES = (rules.adaptive, rules.sliding, rules.padded, rules.exact)
_adaptive, _sliding, _padded, _exact = map(subroutine, _RULES)


def find_edges(bins: Bins) -> np.ndarray:
    """(K, strips, 2) float64: where each strip starts and stops."""
    edges = np.empty((len(bins.spans), sum(bins.sides), 2))
    _cut(bins.spans, _strip_table(bins.sides), _RULES.index(bins.rule), edges)
    return edges


@lru_cache(maxsize=64)
def _strip_table(sides: tuple[int, ...]) -> np.ndarray:
    return np.array(list_strips(sides), np.int64)


@kernel
def _cut(spans: np.ndarray, strips: np.ndarray, rule: int, edges: np.ndarray) -> None:
    """Whole-cell rules divide, which is slow, so a side copies an earlier one of its length."""
    firsts, twins = on_stack(np.intp, _SLOTS), on_stack(np.intp, 2)
    shifts = on_stack(np.float64, 2)
    for slot in range(_SLOTS):
        firsts[slot] = len(spans)
    for k in range(len(spans)):
        for axis in range(2):
            slot, twins[axis] = 2 * int(spans[k, X1 + axis] - spans[k, X0 + axis]) + axis, k
            if rule < 3 and slot < _SLOTS:
                twins[axis] = firsts[slot] = min(firsts[slot], k)
            shifts[axis] = spans[k, X0 + axis] - spans[twins[axis], X0 + axis]
        for strip in range(len(strips)):
            axis, i, n = strips[strip, 0], strips[strip, 1], strips[strip, 2]
            if twins[axis] < k:
                edges[k, strip, 0] = edges[twins[axis], strip, 0] + shifts[axis]
                edges[k, strip, 1] = edges[twins[axis], strip, 1] + shifts[axis]
                continue
            start, stop = spans[k, X0 + axis], spans[k, X1 + axis]
            if rule == 0:
                start, stop = _adaptive(int(start), int(stop), i, n)
            elif rule == 1:
                start, stop = _sliding(int(start), int(stop), i, n)
            elif rule == 2:
                start, stop = _padded(int(start), int(stop), i, n)
            else:
                start, stop = _exact(start, stop, i, n)
            edges[k, strip, 0], edges[k, strip, 1] = start, stop


@subroutine
def level_at(levels: np.ndarray, n: int) -> Level:
    return Level(levels[n, 0], levels[n, 1], levels[n, 2], levels[n, 3], levels[n, 4])


@subroutine
def touched(edges: Pointer, strip: int, low: int, high: int) -> tuple[int, int]:
    """The first cell from `low` to `high` that a strip touches, and how many; perhaps none."""
    first = max(int(edges[2 * strip]), low)
    return first - low, min(math.ceil(edges[2 * strip + 1]), high) - first


@subroutine
def weigh(edges: Pointer, strip: int, first: int, count: int) -> tuple[float, float, float]:
    """The shares of a strip that the first, each middle and the last of `count` cells make up."""
    start, stop = edges[2 * strip], edges[2 * strip + 1]
    whole, end = 1 / (stop - start), float(first + count)
    head = min(stop, first + 1.0) - max(start, float(first))
    return head * whole, whole, (min(stop, end) - (end - 1)) * whole
