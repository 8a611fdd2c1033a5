from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from sppnet.data import LabelledImage
from sppnet.features.patches import Frame, Layout, cut, whole
from sppnet.features.scale import Scale, choose_scale
from sppnet.features.views import TURNS, View
from sppnet.geometry.grid import Grid
from sppnet.nets import Level

CPU = torch.device("cpu")


@pytest.mark.parametrize("turn", range(TURNS))
def test_boxes_follow_the_pixels_through_a_view_and_back(turn):
    picture, box = Image.new("RGB", (50, 30)), np.float32([[5, 4, 20, 12]])
    picture.paste("white", (5, 4, 20, 12))
    view = View.of(picture.size, 2, 32, turn, (0.25, 1.0))
    canvas = view.render(picture)
    rows, columns = np.nonzero(canvas[..., 2] > 127)
    assert canvas.shape[0] % 32 == canvas.shape[1] % 32 == 0
    drawn = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    np.testing.assert_allclose(view.to_canvas(box)[0], drawn, atol=1e-4)
    np.testing.assert_allclose(view.to_image(view.to_canvas(box)), box, atol=1e-4)


def position_maps(levels, width, height):
    """Maps whose two channels hold the x and y of each cell's centre."""
    maps = []
    for level in levels:
        x, y = (
            level.grid.to_pixels(torch.arange(n // level.grid.stride) + 0.5)
            for n in (width, height)
        )
        maps.append(torch.stack(torch.meshgrid(x, y, indexing="xy"))[None])
    return maps


@pytest.mark.parametrize("offsets", [(4, 8, 16), (0.5, 0.5, 0.5)])
def test_every_level_of_a_patch_is_read_at_the_frames_positions(offsets):
    layout = Layout(tuple(Level(2, Grid(s, o)) for s, o in zip((8, 16, 32), offsets, strict=True)))
    maps = [position_maps(layout.levels, *size) for size in [(320, 256), (224, 288)]]
    frames = [
        Frame(np.array([40.0, 24.0]), np.array([19.0, 14.0])),
        Frame(np.array([180.0, 50.0]), np.array([-16.0, 17.0])),
    ]
    patches = cut(layout, maps, frames, [3, 3], (7, 5), CPU, torch.float32)
    assert patches.poses.tolist() == [3, 3 + TURNS] and patches.inside.all()
    for cells, resample, fine in zip(patches.maps, patches.resamplings, layout.fine, strict=True):
        per_cell = 1 + fine
        x, y = ((np.arange(n * per_cell) + 0.5) / per_cell for n in (7, 5))
        for read, frame in zip(resample(cells), frames, strict=True):
            expected = frame.origin + frame.step * np.stack(np.meshgrid(x, y), -1)
            np.testing.assert_allclose(read, expected, atol=1e-3)


def test_a_whole_patch_keeps_the_finest_map_as_it_is():
    layout = Layout(tuple(Level(2, Grid(stride, 0.5)) for stride in (8, 16, 32)))
    maps = position_maps(layout.levels, 96, 64)
    patch = whole(layout, maps, 0, CPU, torch.float32)
    assert patch.inside.shape == (1, 4, 6, 1) and patch.inside.all()
    assert torch.equal(patch.resamplings[0](patch.maps[0]), maps[0].permute(0, 2, 3, 1))


def labelled(width, height, side):
    boxes, flags = np.float32([[0, 0, side, side]] * 4), np.zeros(4, bool)
    return LabelledImage(Path(), width, height, boxes, np.zeros(4, np.int64), flags, flags, 0)


def test_the_scale_brings_small_objects_to_the_wanted_size():
    for width, side in (200, 9), (1000, 50), (4000, 300):
        zoom = choose_scale([labelled(width, width, side)], 30, 224).zoom((width, width))
        assert side * zoom == pytest.approx(30, rel=0.07)


def test_the_scale_has_a_floor_and_a_ceiling():
    assert choose_scale([labelled(900, 900, 800)], 30, 256).zoom((900, 900)) == 256 / 900
    assert choose_scale([labelled(900, 900, 2)], 30, 256).zoom((900, 900)) == pytest.approx(4, 0.07)


def test_tiny_objects_in_a_large_image_keep_their_size_in_any_other():
    scale = choose_scale([labelled(9000, 9000, 30)], 30, 256)
    assert [scale.zooms((side, side)) for side in (300, 9000, 30_000)] == [[1]] * 3


@pytest.mark.parametrize(
    ("object_side", "zooms"),
    [
        (32, [[1, 4], [2 / 3], [1 / 8, 1], [1]]),
        (128, [[4], [2 / 3], [1 / 8, 1], [1]]),
        (400, [[4], [2 / 3], [1 / 8], [1]]),
    ],
)
def test_an_image_of_an_unfamiliar_size_may_have_two_readings(object_side, zooms):
    scale = choose_scale([labelled(512, 512, object_side)], 30, 512)
    assert [scale.zooms((side, side)) for side in (128, 768, 4096, 30_000)] == zooms


def test_an_older_model_keeps_the_zoom_that_it_learnt_at():
    assert Scale.restored({"side": 512, "fixed_zoom": None}).zooms((8192, 8192)) == [1 / 16]
    assert Scale.restored({"side": 8192, "fixed_zoom": None}).zooms((4096, 4096)) == [0.5]
    assert Scale.restored({"side": 8192, "fixed_zoom": 2}).zooms((4096, 4096)) == [0.5]


def test_a_stray_box_does_not_set_the_scale_but_a_group_does():
    clean = [labelled(600, 600, 300)] * 3
    small = labelled(600, 600, 15)
    stray = replace(
        small, boxes=small.boxes[:1], labels=small.labels[:1], ignored=small.ignored[:1]
    )
    assert choose_scale([*clean, stray], 30, 224).side == choose_scale(clean, 30, 224).side
    assert choose_scale([*clean, small], 30, 224).zoom((600, 600)) == pytest.approx(2, rel=0.07)


def test_images_share_a_zoom_only_if_their_objects_keep_their_size():
    widths = [400, 800, 1600]
    crops = choose_scale([labelled(width, width, 40) for width in widths], 30, 224)
    photos = choose_scale([labelled(width, width, width / 20) for width in widths], 30, 224)
    assert crops.zoom((400, 400)) == crops.zoom((1600, 1600)) == pytest.approx(0.75, rel=0.07)
    assert photos.zoom((400, 400)) == 4 * photos.zoom((1600, 1600))
