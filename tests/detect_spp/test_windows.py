import math

import numpy as np
import pytest
import torch
from torch.nn.functional import adaptive_max_pool2d, interpolate

from sppnet.features.scale import MOST_PIXELS
from sppnet.geometry.grid import Grid
from sppnet.tasks.detect_spp.training import FIVE_SIZES
from sppnet.tasks.detect_spp.trunk import Narrowing
from sppnet.tasks.detect_spp.windows import LEVELS, place, scale_views

PAPERS = Grid(16, 0)  # cell i is centred on pixel 16 i


def random_boxes(count, width, height):
    corners = np.random.default_rng(0).integers(0, (width - 40, height - 40), (count, 2, 2))
    return (np.sort(corners, axis=1) + np.array([[0], [20]])).reshape(-1, 4).astype(np.float32)


def test_cells_follow_the_papers_formula():
    boxes = random_boxes(300, 512, 256)
    windows = place(boxes, scale_views((512, 256), [256], 32), PAPERS)
    first, last = np.floor(boxes[:, :2] / 16) + 1, np.ceil(boxes[:, 2:] / 16) - 1
    assert windows.cells[windows.of_box].tolist() == np.hstack([first, last + 1]).tolist()
    assert len(windows) == len(np.unique(np.hstack([first, last]), axis=0)) < len(boxes)


def test_a_box_between_two_centres_or_past_the_last_still_has_a_cell():
    boxes = np.float32([[26, 26, 30, 30], [62, 62, 64, 64]])
    windows = place(boxes, scale_views((64, 64), [64], 32), PAPERS)
    assert windows.cells.tolist() == [[2, 2, 3, 3], [3, 3, 4, 4]]


def test_each_box_is_pooled_from_the_scale_that_brings_it_nearest_224():
    boxes, views = random_boxes(60, 500, 375), scale_views((500, 375), FIVE_SIZES, 32)
    windows = place(boxes, views, Grid(16, 8))
    maps = {v: torch.randn(1, 2, v.canvas[1] // 16, v.canvas[0] // 16) for v in views}
    pooled = windows.pooled(maps, np.arange(len(windows)), "max")
    for (x0, y0, x1, y1), row in zip(boxes, windows.of_box, strict=True):
        side = min(FIVE_SIZES, key=lambda s: abs((x1 - x0) * (y1 - y0) * (s / 375) ** 2 - 224**2))
        left, top, right, bottom = windows.cells[row]
        crop = maps[views[FIVE_SIZES.index(side)]][0, :, top:bottom, left:right]
        expected = torch.cat([adaptive_max_pool2d(crop, n).flatten(1) for n in LEVELS], 1)
        assert torch.equal(pooled[row], expected.T)


def test_unused_scales_are_left_out_and_thin_images_stay_bounded():
    views = scale_views((500, 375), FIVE_SIZES, 32)
    assert place(np.float32([[0, 0, 400, 300]]), views, PAPERS).views == (views[0],)
    [thin] = scale_views((3, 900), [1200], 32)
    assert math.prod(thin.resized) == pytest.approx(MOST_PIXELS, rel=0.01)


def test_narrowing_is_one_centred_projection_of_the_levels_side_by_side():
    torch.manual_seed(0)
    fine, coarse = torch.randn(1, 5, 8, 12) + 3, 40 * torch.randn(1, 7, 4, 6)
    cells = torch.cat([fine, interpolate(coarse, (8, 12), mode="bilinear")], 1)[0].flatten(1).T
    narrowing = Narrowing([5, 7])
    narrowing.fit(cells)
    found = narrowing([fine, coarse])[0].flatten(1).T
    torch.testing.assert_close(found, cells @ narrowing.axes.T + narrowing.offset)
    assert found.mean(0).abs().max() < 1e-4
    torch.testing.assert_close(found.T.corrcoef(), torch.eye(12), atol=1e-3, rtol=0)
