"""Training on images too large for one pass."""

from pathlib import Path

import numpy as np
from scenes import SHAPES, noise, shapes_picture, write_set

import sppnet
from sppnet.data import LabelledImage, opening, streams
from sppnet.features import tiles
from sppnet.features.scale import Scale
from sppnet.features.views import TURNS, View
from sppnet.tasks.detect import pieces, presets


def scattered(count, side):
    rng, flags = np.random.default_rng(0), np.zeros(count, bool)
    corners = rng.uniform(0, side - 900, (count, 2))
    boxes = np.hstack([corners, corners + 30 ** rng.uniform(1, 2, (count, 2))]).astype(np.float32)
    return LabelledImage(Path(), side, side, boxes, np.arange(count), flags, flags, 0)


def test_every_object_is_whole_in_one_piece_and_background_is_bounded():
    image = scattered(60, 100_000)
    cut = pieces.pieces_of([image], ["a1"], Scale(80_000, 0.8))
    assert sorted(np.concatenate([piece.image.labels for piece in cut])) == list(range(60))
    assert sum(not len(piece.image.boxes) for piece in cut) == len(cut) / 2
    assert len({piece.name for piece in cut}) == len(cut)
    for place, piece in enumerate(cut):
        view = piece.seen_in(View.of((100_000, 100_000), 0.8, 32, place % TURNS), 32)
        boxes = view.to_canvas(piece.image.boxes)
        assert (boxes >= 0).all() and (boxes[:, 2:] <= view.canvas).all()
        assert max(view.canvas) < 1400


def test_a_piece_knows_the_objects_of_others_that_it_shows():
    image = scattered(300, 5000)
    for piece in pieces.pieces_of([image], ["a1"], Scale(5000, 1)):
        view = piece.seen_in(View.of((5000, 5000), 0.8, 32), 32)
        boxes = view.to_canvas(image.boxes)
        shown = image.boxes[((boxes[:, 2:] > 0) & (boxes[:, :2] < view.canvas)).all(1)]
        known = np.vstack([piece.image.boxes, piece.around])
        assert set(map(tuple, shown)) <= set(map(tuple, known))


def test_one_streamed_mosaic_trains_a_model_with_an_estimate(tmp_path, monkeypatch):
    monkeypatch.setattr(tiles, "WHOLE_SIDE", 300)
    monkeypatch.setattr(pieces, "_SIDE", 110)
    monkeypatch.setattr(opening, "STREAMED_PIXELS", 0)
    monkeypatch.setattr(presets.Preset, "views", lambda *_: 1)
    monkeypatch.setattr(presets.Preset, "steps", lambda *_: 80)
    rng, objects = np.random.default_rng(0), []
    mosaic = noise(rng, 1440, 1020)
    for x in range(0, 1440, 240):
        for y in range(0, 1020, 170):
            picture, found = shapes_picture(rng)
            mosaic.paste(picture, (x, y))
            objects += [(name, np.add(box, (x, y, x, y)).tolist()) for name, box in found]
    data = write_set(tmp_path / "train.json", [(mosaic, objects)], SHAPES)
    passes, raw = [], streams.Stream._raw
    monkeypatch.setattr(streams.Stream, "_raw", lambda *given: passes.append(1) or raw(*given))

    model = sppnet.train(data, preset="fast", cache=False)
    assert len(passes) == 2  # to check the file, and for every view of every piece
    assert "pieces of 1 large image" in str(model.summary) and model.summary.estimate.ap50 > 0.8
    assert model.evaluate(data).ap50 > 0.9
