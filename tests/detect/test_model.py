import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import sppnet


@pytest.fixture(scope="module")
def model(model_file):
    return sppnet.load(model_file)


@pytest.fixture
def picture(shapes):
    return shapes / "images" / "test-1.png"


def test_it_finds_unseen_shapes_at_its_own_threshold(model, shapes):
    scores = model.evaluate(shapes / "test.json")
    assert scores.ap50 > 0.95 and scores.ap > 0.7 and not scores.notes
    for found in model.predict(sorted(shapes.glob("images/test-*"))):
        assert found.counts() == {"disc": 1, "square": 1}


def test_a_score_on_training_images_says_so(model, shapes):
    assert "learnt from 6 of these" in model.evaluate(shapes / "train.json").notes[-1]


def test_every_kind_of_image_gives_the_same_boxes(model, picture):
    pil = Image.open(picture)
    array = np.array(pil)
    expected = model.predict(picture, 0)
    assert (np.diff(expected.scores) <= 0).all()
    others = [str(picture), pil, array, torch.from_numpy(array).permute(2, 0, 1)]
    # With a far larger batch mate, which must not change them.
    *results, _ = model.predict([*others, Image.new("RGB", (500, 300))], 0)
    for found in results:
        np.testing.assert_array_equal(found.boxes, expected.boxes)


def test_an_enlarged_image_gives_enlarged_boxes(model, picture):
    pil = Image.open(picture)
    small, large = model.predict([pil, pil.resize((pil.width * 9, pil.height * 9))])
    order = [found.labels.argsort() for found in (small, large)]
    np.testing.assert_allclose(large.boxes[order[1]] / 9, small.boxes[order[0]], atol=2)


@pytest.mark.parametrize("size", [(1, 1), (5, 5), (3, 900), (600, 30)])
def test_any_shape_of_image_has_a_result(model, size):
    found = model.predict(Image.new("L", size, 40), 0)
    assert (found.width, found.height) == size and found.boxes.shape == (len(found), 4)
    assert (found.boxes >= 0).all() and (found.boxes <= np.tile(size, 2) + 1e-3).all()


def rewritten(model_file, path, **changes):
    with safe_open(model_file, "pt") as file:
        description = json.loads(file.metadata()["sppnet"]) | changes
    save_file(load_file(model_file), path, {"sppnet": json.dumps(description)})


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda model, path: None, "no such file"),
        (lambda model, path: path.write_bytes(model.read_bytes()[:99_999]), "damaged"),
        (lambda model, path: torch.save({}, path), "not an sppnet model"),
        (lambda model, path: save_file({"a": torch.ones(1)}, path), "not an sppnet model"),
        (lambda model, path: rewritten(model, path, format_version=2), "newer sppnet"),
        (lambda model, path: rewritten(model, path, classes=["one"]), "damaged"),
    ],
)
def test_a_bad_model_file_is_named_in_one_line(model_file, tmp_path, write, cause):
    write(model_file, tmp_path / "bad.safetensors")
    with pytest.raises(sppnet.InputError, match=rf"^\S*bad\.safetensors: .*{cause}.*$"):
        sppnet.load(tmp_path / "bad.safetensors")


def test_a_new_process_with_no_hub_predicts_what_the_unsaved_model_did(
    trained, model_file, picture, tmp_path
):
    script = (
        "import sys, json, sppnet; found = sppnet.load(sys.argv[1]).predict(sys.argv[2], 0); "
        "print(json.dumps([found.boxes.tolist(), found.scores.tolist(), found.labels.tolist()]))"
    )
    no_hub = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
    arguments = [sys.executable, "-c", script, model_file, picture]
    printed = subprocess.check_output(arguments, env=os.environ | no_hub)
    found = trained.predict(picture, 0)
    assert len(found) >= 2
    assert json.loads(printed) == [
        found.boxes.tolist(),
        found.scores.tolist(),
        found.labels.tolist(),
    ]
