"""Deciding which windows share a tile, and what each share of the work costs."""

import numpy as np

from sppnet.jit import kernel, subroutine
from sppnet.pooling.bins import IMAGE, X0, X1, Y0, Y1
from sppnet.pooling.cpu.tiles import area_of, frame_of

SMALL_TILE = 2048  # cells; a lone window streams through tiles that stay in a core's own cache
LARGE_TILE = 2**17  # cells in all planes; this is what bounds the scratch memory
MAX_PLANES = 3  # a fourth would push the others out of the cache
FIRST, END, TILE_CELLS, PLANES, COST = range(Y1 + 1, Y1 + 6)  # a job starts as a span does


@kernel
def plan_jobs(
    spans: np.ndarray,
    order: np.ndarray,
    bins: int,
    use_planes: bool,
    threads: int,
    jobs: np.ndarray,
) -> tuple[int, int, int]:
    """Fill `jobs` with runs of `order` that are pooled from one copy of their common frame.

    Returns how many there are, the scratch cells that the largest needs, and their total cost.
    """
    count = first = 0
    while first < len(order):
        end = first + 1
        while end < len(order) and spans[order[end], IMAGE] == spans[order[first], IMAGE]:
            end += 1
        area, covered = _fill_job(spans, order, first, end, bins, use_planes, jobs[count])
        if area > min(covered, LARGE_TILE):
            parts = end - first
        else:  # threads write apart from each other if each takes its own windows
            parts = max(1, min(threads, covered // (16 * area)))
        for part in range(parts):
            start = first + (end - first) * part // parts
            stop = first + (end - first) * (part + 1) // parts
            _fill_job(spans, order, start, stop, bins, use_planes, jobs[count])
            count += 1
        first = end
    cells = cost = 0
    for job in jobs[:count]:
        cells, cost = max(cells, job[TILE_CELLS] * job[PLANES]), cost + job[COST]
    return count, cells, cost


@subroutine
def _fill_job(
    spans: np.ndarray,
    order: np.ndarray,
    first: int,
    end: int,
    bins: int,
    use_planes: bool,
    job: np.ndarray,
) -> tuple[int, int]:
    """Returns the area of the windows' common frame and the sum of their own areas."""
    image, x0, y0, x1, y1 = spans[order[first], IMAGE], 2**62, 2**62, 0, 0
    covered = 0
    for k in order[first:end]:
        frame = frame_of(spans, k)
        x0, y0, x1, y1 = min(x0, frame.x0), min(y0, frame.y0), max(x1, frame.x1), max(y1, frame.y1)
        covered += area_of(frame)
    area = (x1 - x0) * (y1 - y0)
    job[IMAGE], job[X0], job[Y0], job[X1], job[Y1] = image, x0, y0, x1, y1
    job[FIRST], job[END] = first, end
    job[TILE_CELLS] = area if end - first > 1 else min(area, SMALL_TILE)
    worthwhile = min(MAX_PLANES, covered // (4 * area), LARGE_TILE // area)
    job[PLANES] = max(1, worthwhile) if use_planes else 1
    job[COST] = area * job[PLANES] + covered // job[PLANES] ** 2 + 8 * bins * (end - first)
    return area, covered
