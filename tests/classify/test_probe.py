import numpy as np
import pytest
from PIL import ImageDraw
from scenes import SHAPES, noise, shapes_picture, write_set

import sppnet

QUICK = {"backbone": "resnet18.a1_in1k", "sizes": (64,), "cache": False}


def spot(rng, side):
    """A disc on the left or the right, which only a pyramid of more than one bin can tell."""
    picture = noise(rng, int(rng.integers(90, 130)), int(rng.integers(60, 80)))
    x, y = picture.width * (1 if side == "left" else 3) / 4, rng.uniform(20, 40)
    ImageDraw.Draw(picture).circle((x, y), 14, tuple(rng.integers(130, 256, 3).tolist()))
    return picture


def write_spots(folder, counts, seed=0):
    rng = np.random.default_rng(seed)
    for side, count in counts.items():
        (folder / side).mkdir(parents=True)
        for number in range(count):
            spot(rng, side).save(folder / side / f"{number}.png")
    return folder


def test_it_learns_where_things_are_and_saves_whole(tmp_path):
    write_spots(tmp_path / "train", {"left": 8, "right": 8})
    write_spots(tmp_path / "test", {"left": 10, "right": 10}, seed=1)
    model = sppnet.train(tmp_path, **QUICK | {"sizes": (64, 96)})
    assert model.task == "classify" and len(model.levels) > 1
    assert "top-1 100.0%, leaving out each of 16 images" in model.summary
    assert model.evaluate(tmp_path).top1 == 1

    model.save(tmp_path / "model.safetensors")
    picture = spot(np.random.default_rng(2), "left")
    found = sppnet.load(tmp_path / "model.safetensors").predict(picture)
    assert found.labels.tolist() == ["left", "right"] and 0.7 < found.scores[0] < 0.999
    np.testing.assert_array_equal(found.scores, model.predict(picture).scores)
    assert model.scan(picture.resize((200, 100)), fine=True).scores.shape[0] == 2


def test_random_labels_give_no_confidence_even_when_files_are_copied(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(24):
        folder, picture = tmp_path / "ab"[number % 2], spot(rng, "left")
        folder.mkdir(exist_ok=True)
        for name in f"{number}.png", f"{number} copy.png":
            picture.save(folder / name)
    model = sppnet.train(tmp_path, **QUICK)
    assert "each of 24 images" in model.summary
    assert np.mean([model.predict(spot(rng, "left")).scores[0] for _ in range(8)]) < 0.75


def test_one_image_of_each_class_is_enough(tmp_path):
    model = sppnet.train(write_spots(tmp_path, {"left": 1, "right": 1}), **QUICK)
    assert "accuracy is unknown" in model.summary
    assert model.predict(tmp_path / "right/0.png").labels[0] == "right"


def test_images_with_boxes_may_have_any_number_of_classes(tmp_path):
    rng = np.random.default_rng(0)

    def scene(number):
        picture, objects = shapes_picture(rng)
        kept = [found for found in objects if number >> list(SHAPES).index(found[0]) & 1]
        blank = noise(rng, *picture.size)
        for _, box in kept:
            blank.paste(picture.crop(box), box[:2])
        return blank, kept

    for name, count in ("train", 32), ("test", 12):
        write_set(tmp_path / f"{name}.json", list(map(scene, range(count))), SHAPES)
    model = sppnet.train(tmp_path, task="classify", **QUICK | {"sizes": (96,)})
    assert model.multi_label and model.evaluate(tmp_path).ap > 0.9
    assert len(model.predict(scene(0)[0])) == 0
    assert set(model.predict(scene(3)[0]).labels) == set(SHAPES)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "detect"}, "no boxes to detect"),
        ({"preset": "fast"}, "preset: does not apply to task classify"),
        ({"levels": (0,)}, "levels .0,.: must be whole numbers"),
        ({"sizes": "random"}, "sizes random: must be whole numbers"),
    ],
)
def test_wrong_options_are_named(tmp_path, options, message):
    with pytest.raises(sppnet.InputError, match=message):
        sppnet.train(write_spots(tmp_path, {"left": 1, "right": 1}), **options)
