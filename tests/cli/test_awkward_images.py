"""One folder of awkward files, through every command that reads images."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

NETWORK = "mobilenetv3_large_100.ra_in1k"
SIZES = {  # upright
    "1x1.png": (1, 1),
    "5x5 é.PNG": (5, 5),
    "细胞.png": (3, 900),
    "grey.jpg": (30, 600),
    "cmyk.JPG": (40, 30),
    "deep.tif": (40, 30),
    "turned.jpg": (30, 40),
}


@pytest.fixture
def folder(tmp_path):
    (real := tmp_path / "real").mkdir()
    modes = "RGB", "P", "LA", "L", "CMYK", "I;16"
    for (name, size), mode in zip(SIZES.items(), modes, strict=False):
        Image.new(mode, size, 90).save(real / name)
    exif = Image.Exif()
    exif[0x0112] = 6
    pixels = np.random.default_rng(0).integers(256, size=(30, 40, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(real / "turned.jpg", exif=exif)
    (real / "cut.jpg").write_bytes((real / "turned.jpg").read_bytes()[:700])
    for clutter in ".DS_Store", "Thumbs.db", "._grey.jpg":
        (real / clutter).write_bytes(b"\0\5\26\7")
    (tmp_path / "in").symlink_to(real)
    return tmp_path / "in"


def sizes(result):
    lines = map(json.loads, result.stdout.splitlines())
    return {line["image"].rpartition("/")[2]: (line["width"], line["height"]) for line in lines}


def names_only_the_damaged_one(result):
    (error,) = (line for line in result.stderr.splitlines() if line.startswith("Error"))
    return "cut.jpg" in error


@pytest.mark.parametrize("command", ["predict {} --draw out", f"predict {NETWORK}", "propose"])
def test_each_readable_image_gets_a_result(run, folder, model_file, command):
    result = run(*command.format(model_file).split(), folder, status=1)
    assert sizes(result) == SIZES and names_only_the_damaged_one(result)


def test_looking_inside(run, refused, folder, tmp_path):
    for command in "features", "inspect":
        assert names_only_the_damaged_one(run(command, NETWORK, folder, status=1))
    assert len(list((tmp_path / "features").iterdir())) == len(SIZES)
    assert "cut.jpg" in refused("scan", NETWORK, folder / "cut.jpg")


@pytest.mark.parametrize("name", ["1x1.png", "细胞.png", "turned.jpg"])
def test_scanning(run, folder, model_file, name):
    for model in NETWORK, model_file:
        assert sizes(run("scan", model, folder / name)) == {name: SIZES[name]}


def test_indexing_and_searching(run, folder):
    assert names_only_the_damaged_one(run("index", folder, "-o", "index", status=1))
    for name in "1x1.png", "细胞.png":
        assert sizes(run("search", "index", folder / name, "--sheet", "sheet.png")) == SIZES


def test_checking_training_and_scoring(run, folder, tmp_path):
    shutil.copytree(folder, tmp_path / "set/odd")
    (tmp_path / "set/red").mkdir()
    Image.new("RGB", (9, 9), "red").save(tmp_path / "set/red/1.png")
    assert "cut.jpg" in run("check", "set", "--sheet", "sheet.png", status=1).stdout
    options = "--backbone", NETWORK, "--sizes", 64
    assert "odd 7, red 1" in run("train", "set", "-o", "model", *options, status=1).stdout
    scores = json.loads(
        run("eval", "model", "set", "--json", "--report", "a.html", status=1).stdout
    )
    assert scores["per_class"]["odd"]["top1"] == pytest.approx(7 / 8)
