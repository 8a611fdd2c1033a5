import json

import numpy as np
import pytest
from PIL import Image

import sppnet
from sppnet.cli.options import VIEWS
from sppnet.features.schemes import SCHEMES
from sppnet.tasks.classify.classifier import DENSE

IMAGENET = "timm/resnet18.a1_in1k"


@pytest.fixture
def cat(tmp_path):
    from skimage import data

    Image.fromarray(data.chelsea()).save(tmp_path / "cat.jpg")
    return "cat.jpg"


def test_every_view_can_be_named():
    assert set(VIEWS) == {*SCHEMES, *DENSE}


def test_an_imagenet_name_is_a_model_and_is_scored_by_wordnet_folders(run, refused, cat, tmp_path):
    line = json.loads(run("predict", IMAGENET, cat, "--views", "ten-maps").stdout)
    assert len(line["classes"]) == 5
    assert {"Egyptian cat", "tabby"} <= {found["label"] for found in line["classes"]}
    for synset in "n02123045", "n01443537":  # tabby and goldfish
        (tmp_path / "set" / synset).mkdir(parents=True)
        (tmp_path / "set" / synset / cat).symlink_to(tmp_path / cat)
    scores = json.loads(run("eval", IMAGENET, "set", "--json").stdout)
    assert [scores["per_class"][name]["top5"] for name in ("tabby", "goldfish")] == [1, 0]
    assert "merge: does not apply" in refused("predict", IMAGENET, cat, "--merge", "nms")


def test_class_folders_are_trained_on_and_scored(run, tmp_path):
    for name, colour in ("red", (200, 0, 0)), ("细胞", (0, 0, 200)):
        (tmp_path / "set" / name).mkdir(parents=True)
        for number in range(3):
            Image.new("RGB", (40 + number, 30), colour).save(tmp_path / f"set/{name}/{number}.png")
    run("train", "set", "-o", "m.safetensors", "--backbone", IMAGENET, "--sizes", 64)
    table = run("eval", "m.safetensors", "set", "--with", "m.safetensors").stdout.splitlines()
    assert table[3].split() == ["1.000", "1.000", "1.000", "6", "(all", "classes)"]
    assert [line.split() for line in table[-2:]] == [
        ["3", "0", "1", "red"],
        ["0", "3", "2", "细胞"],
    ]


def test_scan_finds_the_cat_and_replaces_only_its_own_files(run, refused, cat, tmp_path):
    wide = Image.new("RGB", (900, 300), "grey")
    wide.paste(Image.open(cat), (450, 0))
    wide.save("wide.png")
    (tmp_path / "mine.npz").write_text("precious")
    for _ in range(2):
        line = json.loads(run("scan", IMAGENET, "wide.png", "--class", "tabby").stdout)
    with np.load("scan.npz") as arrays:
        assert arrays["scores"].shape == (1, 3, 22) and arrays["classes"].tolist() == ["tabby"]
        assert arrays["x"].tolist() == list(range(112, 900 - 112, 32))
    assert line["detections"][0]["box"][0] > 400
    assert Image.open("scan.png").size == (900, 300)
    assert "may be your data" in refused("scan", IMAGENET, "wide.png", "-o", cat)
    assert "may be your data" in refused("scan", IMAGENET, cat, "-o", "mine.png")


def test_features_are_written_for_each_readable_image(run, refused, cat, tmp_path):
    (tmp_path / "bad.jpg").write_bytes(b"")
    result = run("features", IMAGENET, ".", "--layer", "layer2", "--size", 224, status=1)
    assert "bad.jpg" in result.stderr
    line = json.loads(result.stdout)
    expected = sppnet.Inspector(sppnet.load(IMAGENET)).maps(cat, "layer2", 224).values
    np.testing.assert_array_equal(np.load(line["array"]), expected)
    assert expected.shape == (128, len(line["y"]), len(line["x"]))
    assert "     128       8  layer2 (Sequential)" in run("features", IMAGENET, "--list").stdout
    assert "no such layer" in refused("features", IMAGENET, cat, "--layer", "nine")


def test_inspect_shows_the_patch_that_excites_a_filter(run):
    picture = Image.new("RGB", (384, 384), "grey")
    picture.paste("red", (250, 90, 262, 102))
    picture.save("dot.png")
    maps = sppnet.Inspector(sppnet.load(IMAGENET)).maps("dot.png", "layer1").values
    number = (maps[:, 24, 64] - maps[:, 5:15].max((1, 2))).argmax()
    run("inspect", IMAGENET, "dot.png", "--layer", "layer1", "--filter", number)
    red, green, _ = np.array(Image.open("filters.png"))[8:200, 208:400].T.astype(int)
    assert (red - green > 200).mean() > 0.1
