"""What surrounds the learning: holding back, caching, seeds. The runs here are cut short."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from scenes import SHAPES, shapes_picture, write_set

import sppnet
from sppnet.data import read_labels
from sppnet.tasks.detect import presets
from sppnet.tasks.detect.batches import Batches
from sppnet.tasks.holdout import held_back


@pytest.fixture
def train(monkeypatch, tmp_path):
    monkeypatch.setenv("SPPNET_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(presets.Preset, "views", lambda *_: 2)

    def short(data, steps=3, **options):
        monkeypatch.setattr(presets.Preset, "steps", lambda *_: steps)
        return sppnet.train(data, **{"preset": "fast"} | options)

    return short


def pictures(count):
    rng = np.random.default_rng(3)
    return [shapes_picture(rng) for _ in range(count)]


def test_the_estimate_comes_from_images_not_yet_learnt(train, tmp_path, shapes, monkeypatch):
    stretches, of = [], Batches.of

    def recorded(batches, examples):
        stretches.append({example.image.id for example in examples})
        return of(batches, examples)

    monkeypatch.setattr(Batches, "of", recorded)
    model = train(write_set(tmp_path / "train.json", pictures(40), SHAPES), steps=120)
    estimate = model.summary.estimate
    assert [len(seen) for seen in stretches] == [40 - estimate.images, 40] and estimate.images == 6
    assert estimate.low <= estimate.ap <= estimate.high
    assert estimate.ap == pytest.approx(model.evaluate(shapes / "test.json").ap, abs=0.2)
    model.save(tmp_path / "model")
    loaded = sppnet.load(tmp_path / "model")
    assert loaded.threshold == model.summary.threshold
    assert loaded.predict(shapes / "images" / "test-2.png").counts() == {"disc": 1, "square": 1}


def test_a_rare_class_and_a_tiny_set_are_not_held_back(tmp_path):
    images = list(read_labels(write_set(tmp_path / "train.json", pictures(1), SHAPES)).images) * 60
    images[7] = replace(images[7], labels=np.array([0, 2]))
    contents = [str(place) for place in range(60)]
    draws = [held_back(images, contents, seed) for seed in range(40)]
    assert {len(held) for held in draws} == {9}
    assert set().union(*draws) == set(contents) - {"7"}
    assert not held_back(images[:20], contents[:20], 0)
    assert not held_back(images, contents[:10] * 6, 0)  # copies count once
    empty = replace(images[0], labels=images[0].labels[:0], ignored=images[0].ignored[:0])
    assert not held_back(images[:4] + [empty] * 56, contents, 0)


def test_augmented_copies_are_held_back_together(tmp_path):
    (image,) = read_labels(write_set(tmp_path / "train.json", pictures(1), SHAPES)).images
    images = [replace(image, path=tmp_path / f"{n // 3}_jpg.rf.{n}.jpg") for n in range(120)]
    held = held_back(images, [str(n) for n in range(120)], 0)
    assert len(held) == 18 and len({int(content) // 3 for content in held}) == 6


def test_a_validation_set_with_nothing_to_score_is_refused_first(train, shapes, tmp_path):
    val = write_set(tmp_path / "val.json", [(pictures(1)[0][0], [])], SHAPES)
    with pytest.raises(sppnet.InputError, match="no objects to score"):
        train(shapes / "train.json", steps=10**9, val=val)


def test_the_accurate_preset_saves_both_backbones(train, shapes, tmp_path):
    model = train(write_set(tmp_path / "train.json", pictures(1), SHAPES), 30, preset="accurate")
    model.save(tmp_path / "model")
    picture = tmp_path / "images" / "train-1.png"
    found, again = (m.predict(picture, 0) for m in (model, sppnet.load(tmp_path / "model")))
    assert len(model.backbone.networks) == 2 and len(found) > 0
    np.testing.assert_array_equal(found.boxes, again.boxes)


def test_retraining_reuses_maps_by_content(train, tmp_path):
    drawn = pictures(5)
    first = train(write_set(tmp_path / "a" / "train.json", drawn[:4], SHAPES)).summary
    assert (first.views, first.views_reused) == (8, 0)
    # Elsewhere, in another order, with a label fixed, an image added and an image edited.
    drawn[0][1].pop()
    drawn[1][0].putpixel((0, 0), (255, 0, 0))
    edited = write_set(tmp_path / "b" / "train.json", drawn[::-1], SHAPES)
    second = train(edited, seed=1).summary
    assert (second.views, second.views_reused) == (10, 6)
    assert train(edited, cache=False).summary.views_reused == 0


def test_a_seed_fixes_the_model_with_or_without_the_cache(train, shapes):
    before = torch.get_rng_state()
    with torch.inference_mode():
        a, b, c = (train(shapes / "train.json", seed=s).heads.state_dict() for s in (5, 5, 6))
    assert all(torch.equal(a[name], b[name]) for name in a)
    assert not all(torch.equal(a[name], c[name]) for name in a)
    assert torch.equal(torch.get_rng_state(), before)


def test_validation_images_are_never_learnt_even_under_other_names(train, tmp_path):
    drawn = pictures(5)
    data = write_set(tmp_path / "a" / "train.json", drawn[:4], SHAPES)
    model = train(data, val=write_set(tmp_path / "b" / "val.json", drawn[2:], SHAPES))
    assert (model.summary.images, model.summary.validation.images) == (2, 3)
    assert "Left out 2 images" in str(model.summary)


def test_ignored_objects_are_not_learnt_as_background(train, tmp_path):
    path = write_set(tmp_path / "train.json", pictures(8), SHAPES)
    labels = json.loads(path.read_text())
    for annotation in labels["annotations"][4:]:
        annotation["iscrowd"] = 1
    path.write_text(json.dumps(labels))
    model = train(path, steps=120)
    found = model.predict([tmp_path / "images" / f"train-{n}.png" for n in range(3, 9)], 0.2)
    assert sum(len(some) > 0 for some in found) >= 5


def test_the_range_of_deep_images_is_stored(train, tmp_path):
    deep = [
        (Image.fromarray(np.array(picture.convert("L"), np.uint16) * 4 + 3000), objects)
        for picture, objects in pictures(2)
    ]
    train(write_set(tmp_path / "train.json", deep, SHAPES)).save(tmp_path / "model")
    low, high = sppnet.load(tmp_path / "model").value_range
    assert 3000 < low < 3200 and 3500 < high <= 4020


@pytest.mark.parametrize("option", [{"task": "x"}, {"preset": "x"}, {"device": "x"}, {"seed": -1}])
def test_a_bad_option_is_named(shapes, option):
    with pytest.raises(sppnet.InputError, match=f"^{next(iter(option))} "):
        sppnet.train(shapes / "train.json", **option)
