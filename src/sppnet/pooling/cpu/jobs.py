"""Deciding which windows share a tile, and what each share of the work costs."""

import numpy as np

from sppnet.pooling.jit import kernel, subroutine

SMALL_TILE = 2048  # cells; a lone window streams through tiles that stay in a core's own cache
LARGE_TILE = 2**17  # cells in all planes; this is what bounds the scratch memory
MAX_PLANES = 4
IMAGE, X0, Y0, X1, Y1, FIRST, END, TILE_CELLS, PLANES, COST = range(10)


@kernel
def plan_jobs(
    frames: np.ndarray,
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
        while end < len(order) and frames[order[end], 0] == frames[order[first], 0]:
            end += 1
        area, covered = _fill_job(frames, order, first, end, bins, use_planes, jobs[count])
        if area > min(covered, LARGE_TILE):
            parts = end - first
        else:  # threads write apart from each other if each takes its own windows
            parts = max(1, min(threads, covered // (16 * area)))
        for part in range(parts):
            start = first + (end - first) * part // parts
            stop = first + (end - first) * (part + 1) // parts
            _fill_job(frames, order, start, stop, bins, use_planes, jobs[count])
            count += 1
        first = end
    cells = cost = 0
    for job in jobs[:count]:
        cells, cost = max(cells, job[TILE_CELLS] * job[PLANES]), cost + job[COST]
    return count, cells, cost


@subroutine
def _fill_job(
    frames: np.ndarray,
    order: np.ndarray,
    first: int,
    end: int,
    bins: int,
    use_planes: bool,
    job: np.ndarray,
) -> tuple[int, int]:
    """Returns the area of the windows' common frame and the sum of their own areas."""
    image, x0, y0, x1, y1 = frames[order[first], 0], 2**62, 2**62, 0, 0
    covered = 0
    for k in order[first:end]:
        x0, y0 = min(x0, frames[k, X0]), min(y0, frames[k, Y0])
        x1, y1 = max(x1, frames[k, X1]), max(y1, frames[k, Y1])
        covered += (frames[k, X1] - frames[k, X0]) * (frames[k, Y1] - frames[k, Y0])
    area = (x1 - x0) * (y1 - y0)
    job[IMAGE], job[X0], job[Y0], job[X1], job[Y1] = image, x0, y0, x1, y1
    job[FIRST], job[END] = first, end
    job[TILE_CELLS] = area if end - first > 1 else min(area, SMALL_TILE)
    worthwhile = min(MAX_PLANES, covered // (4 * area), LARGE_TILE // area)
    job[PLANES] = max(1, worthwhile) if use_planes else 1
    job[COST] = area * job[PLANES] + covered // job[PLANES] ** 2 + 8 * bins * (end - first)
    return area, covered
