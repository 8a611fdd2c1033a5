"""Whole training runs on awkward sets. They use the quickest preset, otherwise unchanged."""

import numpy as np
import pytest
import torch
from PIL import ImageDraw, ImageOps
from scenes import noise, write_set

import sppnet


def learnt(folder, draw, count, classes):
    """A model trained on `count` drawn pictures, and its scores on four more."""
    rng = np.random.default_rng(0)
    train, test = (
        write_set(folder / f"{name}.json", [draw(rng) for _ in range(n)], classes)
        for name, n in [("train", count), ("test", 4)]
    )
    model = sppnet.train(train, preset="fast", cache=False)
    return model, model.evaluate(test)


def bars(rng):
    picture, boxes = noise(rng, 256, 192), []
    for row, (width, height) in enumerate(
        rng.permutation([(36, 36), (16, 48), (168, 14)]).tolist()
    ):
        x, y = int(rng.integers(256 - width)), 64 * row + int(rng.integers(60 - height))
        boxes.append((x, y, x + width, y + height))
        picture.paste("orange", boxes[-1])
    return picture, [("bar", box) for box in boxes]


def test_one_class_holds_square_tall_and_very_long_boxes(tmp_path):
    _, scores = learnt(tmp_path, bars, 3, {"bar": 1})
    assert scores.ap50 > 0.9


def test_a_thousand_six_pixel_objects_are_all_found_after_one_image(tmp_path):
    def dots(rng, columns=10, rows=10):
        picture = noise(rng, 14 * columns, 14 * rows)
        corners = 14 * np.mgrid[:columns, :rows].reshape(2, -1).T + rng.integers(
            1, 7, (columns * rows, 2)
        )
        boxes = [(x, y, x + 6, y + 6) for x, y in corners.tolist()]
        for box in boxes:
            picture.paste("white", box)
        return picture, [("dot", box) for box in boxes]

    rng = np.random.default_rng(0)
    train, test = (
        write_set(tmp_path / f"{name}.json", [dots(rng, 32, 32)], {"dot": 1})
        for name in ("train", "test")
    )
    model = sppnet.train(train, preset="fast", cache=False)
    assert "too few images" in str(model.summary)
    assert len(model.predict(tmp_path / "images" / "test-1.png")) == 1024
    assert model.evaluate(test).ap50 > 0.99


def test_objects_fill_the_image_and_a_class_has_one_box(tmp_path):
    labels = iter(["rare"] + ["common"] * 6)

    def filled(rng):
        picture, label = noise(rng, 300, 200), next(labels)
        ImageDraw.Draw(picture).ellipse((0, 0, 299, 199), "red" if label == "rare" else "cyan")
        return picture, [(label, (0, 0, 300, 200))]

    model, scores = learnt(tmp_path, filled, 3, {"common": 1, "rare": 2, "absent": 3})
    assert scores.ap75 == pytest.approx(1)
    assert model.summary.objects == {"common": 2, "rare": 1, "absent": 0}
    assert model.predict(tmp_path / "images" / "train-1.png").labels.tolist() == ["rare"]


def arrows(rng):
    picture, objects = noise(rng, 224, 160), []
    for x, y in (10, 10), (120, 10), (10, 90), (120, 90):
        label, x, y = (
            str(rng.choice(["left", "right"])),
            x + int(rng.integers(30)),
            y + int(rng.integers(15)),
        )
        tile = picture.crop((x, y, x + 56, y + 44))
        ImageDraw.Draw(tile).polygon([(0, 0), (55, 22), (0, 43)], "yellow")
        picture.paste(ImageOps.mirror(tile) if label == "left" else tile, (x, y))
        objects.append((label, (x, y, x + 56, y + 44)))
    return picture, objects


def test_mirror_images_stay_different_classes(tmp_path):
    model, scores = learnt(tmp_path, arrows, 5, {"left": 1, "right": 2})
    assert scores.ap50 > 0.95
    picture, objects = arrows(np.random.default_rng(1))
    assert sorted(model.predict(picture).labels) == sorted(label for label, _ in objects)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_model_trained_on_a_gpu_scores_the_same_on_a_cpu(shapes, tmp_path):
    model = sppnet.train(shapes / "train.json", device="cuda")
    model.save(tmp_path / "m")
    scores = [m.evaluate(shapes / "test.json").ap for m in (model, sppnet.load(tmp_path / "m"))]
    assert scores[0] > 0.7 and scores[0] == pytest.approx(scores[1], abs=0.03)
