import json
import os
import shutil
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import sppnet
from sppnet.data import read_labels


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_json_lines_and_counts_are_those_of_the_library(run, model_file, data, pictures):
    result = run("predict", model_file, data / "test.json")
    expected = sppnet.load(model_file).predict(pictures)
    for line, path, found in zip(lines(result.stdout), pictures, expected, strict=True):
        assert (line["image"], line["width"]) == (str(path), found.width)
        assert [row["label"] for row in line["detections"]] == found.labels.tolist()
        boxes = np.reshape([row["box"] for row in line["detections"]], (-1, 4))
        np.testing.assert_allclose(boxes, found.boxes, atol=0.01)
    counts = Counter(name for found in expected for name in found.labels)
    assert counts
    for name, count in counts.items():
        assert f" {count}  {name}\n" in result.stderr


def test_coco_results_hold_every_candidate_unless_told_otherwise(run, model_file, pictures):
    def scores(*options):
        result = run("predict", model_file, *pictures[:3], "--format", "coco", *options)
        return [row["score"] for row in json.loads(result.stdout)]

    everything = scores()
    assert min(everything) < sppnet.load(model_file).threshold
    assert scores("--threshold", 0.5) == [score for score in everything if score >= 0.5]


def test_a_folder_is_all_its_images_unless_a_split_is_named(run, model_file, data, pictures):
    shutil.copy(pictures[0], data / f"unlabelled{pictures[0].suffix}")
    assert "unlabelled" in run("predict", model_file, data).stdout
    named = lines(run("predict", model_file, data, "--split", "test").stdout)
    assert [line["image"] for line in named] == list(map(str, pictures))


def test_damaged_images_are_named_and_the_rest_are_written(run, model_file, pictures):
    Path("in").mkdir()
    Image.new("L", (1, 1)).save("in/é 细胞.PNG")
    Path("in/cut.jpg").write_bytes(pictures[0].read_bytes()[:200])
    for name in ("empty.jpg", ".DS_Store", "Thumbs.db", "._x.jpg"):
        Path("in", name).touch()
    for inputs in (["in"], sorted(Path("in").iterdir())):
        result = run("predict", model_file, *inputs, "-o", "found.json", status=1)
        written = lines(Path("found.json").read_text(encoding="utf-8"))
        assert [line["image"] for line in written] == ["in/é 细胞.PNG"]
        errors = [line for line in result.stderr.splitlines() if line.startswith("Error")]
        assert [error.split(": ")[1] for error in errors] == ["in/cut.jpg", "in/empty.jpg"]


def test_drawings_replace_neither_each_other_nor_the_images(run, model_file, pictures):
    names = ["in/a/1.jpg", "in/a/1.png", "in/b/1.jpg"]
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(pictures[0], name)
    for _ in range(2):
        run("predict", model_file, "in", "--draw", "in")
    assert {Path(name).read_bytes() for name in names} == {pictures[0].read_bytes()}
    assert sorted(map(str, Path("in").rglob("*.*"))) == sorted(
        names + [f"{name}.boxes.jpg" for name in names]
    )


def test_results_never_replace_the_users_files(refused, model_file, data, pictures):
    model = Path(shutil.copy(model_file, "m.safetensors"))
    for target in (model, pictures[0], pictures[1], data / "train.json"):
        before = target.read_bytes()
        assert str(target) in refused("predict", model, pictures[0], "-o", target)
        assert target.read_bytes() == before


def test_results_can_go_to_a_named_pipe(run, model_file, pictures):
    os.mkfifo("pipe")
    reading = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    run("predict", model_file, pictures[0], "-o", "pipe")
    assert json.loads(os.read(reading, 1 << 16))["image"] == str(pictures[0])
    os.close(reading)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("gone.jpg", "gone.jpg: no such file"),
        ("empty", "empty: found no images"),
        ("bad.jpg", "bad.jpg: not an image"),
        ("data/test.json bad.jpg", "must be the only input"),
        ("data --draw bad.jpg", "bad.jpg: is not a folder"),
        ("data --draw drawn --font bad.jpg", "bad.jpg: not a font"),
        ("data --zoom 0", "zoom 0.0: must be above 0"),
    ],
)
def test_bad_input_writes_nothing(refused, model_file, data, arguments, cause):
    Path("empty").mkdir()
    Path("bad.jpg").write_text("<html>")
    assert cause in refused("predict", model_file, *arguments.split(), "-o", "found.jsonl")
    assert sorted(path.name for path in Path().iterdir()) == ["bad.jpg", "data", "empty"]


@pytest.mark.parametrize("form", ["csv", "voc", "yolo"])
def test_labelled_sets_read_back_to_the_same_boxes(run, model_file, trained, pictures, form):
    output = "found.csv" if form == "csv" else "found"
    run("predict", model_file, *pictures[:2], "--format", form, "-o", output, "--zoom", 1.5)
    labels = read_labels(output)
    for image, path in zip(labels.images, pictures[:2], strict=True):
        found = trained.using(zoom=1.5).predict(path)
        assert len(found) and image.path.name == path.name
        assert [labels.classes[label] for label in image.labels] == found.labels.tolist()
        np.testing.assert_allclose(image.boxes, found.boxes, atol=0.01)


def test_a_cluster_needs_its_extra_and_is_never_started(refused, model_file, data, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "pip install 'sppnet[ray]'" in refused("predict", model_file, data, "--ray", "auto")
    assert "pip install 'sppnet[ray]'" in refused("index", data, "-o", "index", "--ray", "auto")
    monkeypatch.setenv("RAY_ADDRESS", "local")
    for address in "local", "", "auto":
        assert "of a running cluster" in refused("predict", model_file, data, "--ray", address)


def test_a_file_that_is_not_a_model(refused, pictures):
    assert str(pictures[0]) in refused("predict", *pictures[:2])
