"""Prediction in tiles, and the choice of zoom for an image of an unfamiliar size."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from scenes import noise, shapes_picture
from torch import nn
from torchvision.ops import box_iou

import sppnet
from sppnet.features.patches import Layout
from sppnet.features.scale import Scale
from sppnet.features.views import MIRRORED
from sppnet.geometry.grid import Grid
from sppnet.geometry.suppression import Scored
from sppnet.learn.heads import DetectionHeads, HeadShape
from sppnet.nets import Level
from sppnet.tasks.detect import gathering
from sppnet.tasks.detect.model import PresetDetector


class Shallow(SimpleNamespace):
    """A backbone of three convolutions, which sees 64 pixels."""

    def __init__(self):
        levels = [Level(4, Grid(stride, offset)) for stride, offset in [(8, 4), (16, 4), (32, 4)]]
        super().__init__(levels=levels, multiple=32, device="cpu", dtype=torch.float32)
        self.convs = nn.Conv2d(3, 4, 16, 8, 4), nn.Conv2d(4, 4, 3, 2, 1), nn.Conv2d(4, 4, 3, 2, 1)

    @torch.no_grad()
    def __call__(self, pixels):
        maps = [pixels.permute(0, 3, 1, 2) / 64 - 2]
        for conv in self.convs:
            maps.append(conv(maps[-1]).tanh())
        return maps[1:]


@pytest.fixture(scope="module")
def shallow():
    torch.manual_seed(0)
    backbone = Shallow()
    heads = DetectionHeads(Layout(tuple(backbone.levels)), 2, HeadShape(8, 4, 8, long_shots=9999))
    for classifier in heads.dense.classifier, heads.pyramid.classifier:
        nn.init.normal_(classifier.shared, std=1)
    return PresetDetector(
        classes=("a", "b"),
        class_ids=(0, 1),
        threshold=0.5,
        value_range=None,
        learnt_from=frozenset(),
        scale=Scale(1000, fixed_zoom=1),
        looks=((MIRRORED, 1.0),),
        backbone=backbone,
        heads=heads.eval().requires_grad_(False),
    )


def test_a_shallow_network_in_tiles_of_two_sizes_equals_the_single_pass(shallow):
    image = np.random.default_rng(0).integers(0, 256, (900, 1130, 3), np.uint8)

    def answers(tiling):
        model = replace(shallow, tiling=tiling)
        found = model.predict(image, 0)
        rows = np.column_stack([found.boxes, 100 * found.scores, found.labels == "a"])
        # No box lies near another, so the order of their rounded corners is the same.
        return model.scan(image).scores, rows[np.lexsort([rows[:, 5], *(rows[:, :2].T + 4) // 8])]

    cells, boxes = answers(None)
    assert len(boxes) > 300
    for side in 672, 832:
        tiled = answers((224, side))
        np.testing.assert_allclose(tiled[0], cells, atol=1e-5)
        np.testing.assert_allclose(tiled[1], boxes, atol=2e-3)
    assert abs(answers((32, 672))[0] - cells).max() > 1e-3


def test_touching_objects_on_a_seam_stay_apart(shallow, monkeypatch):
    objects = np.float32([[164, 40, 224, 100], [224, 40, 284, 100], [192, 192, 256, 256]])

    def flawless_look(model, tile, maps):
        """Each owned cell on an object answers with as much of its box as the tile shows."""
        grid, seen = model.heads.layout.grid, tile.to_canvas(objects).clip(0, tile.canvas * 2)
        rows, columns = np.mgrid[tile.owned_cells(grid.stride)]
        centres = grid.to_pixels(np.stack([columns, rows], -1).reshape(-1, 1, 2) + 0.5)
        _, which = ((centres > seen[:, :2]) & (centres < seen[:, 2:])).all(2).nonzero()
        boxes = torch.from_numpy(tile.to_image(seen[which]))
        return Scored(boxes, torch.ones(len(boxes)), torch.zeros(len(boxes), dtype=torch.int64))

    monkeypatch.setattr(PresetDetector, "look", flawless_look)
    found = replace(shallow, tiling=(64, 288)).predict(np.zeros((448, 448, 3), np.uint8))
    np.testing.assert_allclose(sorted(found.boxes.tolist()), sorted(objects.tolist()), atol=0.01)


def test_an_object_on_four_tiles_is_found_once(trained):
    model = replace(trained, looks=((0, 1.0),), zoom=1.0, tiling=(64, 288))
    (x, y), picture = (224, 224), noise(np.random.default_rng(0), 448, 448)
    assert {tile.owned[2:] for tile in model.tiles(model.views(picture.size, 1)[0])} > {(x, y)}
    ImageDraw.Draw(picture).rectangle(box := (x - 32, y - 32, x + 32, y + 32), "pink")
    found = model.predict(picture)
    assert found.labels.tolist() == ["square"]
    assert box_iou(torch.tensor(found.boxes), torch.tensor([box])) > 0.85
    scan = model.scan(picture, "square")
    row, column = np.unravel_index(scan.scores.argmax(), scan.scores.shape[1:])
    assert abs(scan.x[column] - x) < 20 and abs(scan.y[row] - y) < 20


def test_a_mosaic_keeps_the_labelled_scale_and_a_sharper_picture_does_not(trained):
    model, rng = replace(trained, looks=((0, 1.0),)), np.random.default_rng(5)
    mosaic = noise(rng, 1000, 800)
    for x in range(0, 1000, 250):
        for y in range(0, 800, 200):
            mosaic.paste(shapes_picture(rng)[0], (x, y))
    sharper = shapes_picture(rng)[0].resize(mosaic.size, Image.Resampling.BICUBIC)
    assert len(model.scale.zooms(mosaic.size)) == 2
    assert 30 <= len(model.predict(mosaic)) <= 34
    assert model.predict(sharper).counts() == {"disc": 1, "square": 1}


def test_a_zoom_out_of_range_is_refused(shallow):
    with pytest.raises(sppnet.InputError, match=r"^zoom 0"):
        shallow.using(zoom=0)


def test_only_weak_candidates_go_when_there_are_too_many(monkeypatch):
    monkeypatch.setattr(gathering, "_MOST_CANDIDATES", 1000)
    scores = torch.rand(200, 100, generator=torch.Generator().manual_seed(0)) ** 100
    tiles = ((n % 2, Scored(torch.zeros(100, 4), one, one.long())) for n, one in enumerate(scores))
    looks = gathering.gathered(tiles, 2, safe=0.2)
    assert sum(len(look.scores) for look in looks) < 1500
    for look, given in zip(looks, (scores[::2], scores[1::2]), strict=True):
        assert torch.equal(look.scores[look.scores >= 0.2], given[given >= 0.2])
