import json
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from click.testing import CliRunner
from PIL import Image
from scenes import shapes_picture

import sppnet
from sppnet.cli import main
from sppnet.deploy import export
from sppnet.nets import network
from sppnet.nets.papers import PLANS, Conv, Plan, Pool
from sppnet.tasks.classify.whole import NetClassifier

WITHOUT_SPPNET = """
import json, sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
for pixels in numpy.load(sys.argv[2]).values():
    boxes, scores, labels = session.run(None, {"image": pixels})
    print(json.dumps([boxes.tolist(), scores.tolist(), [classes[label] for label in labels]]))
assert not {"sppnet", "torch"} & set(sys.modules)
"""


@pytest.fixture(autouse=True)
def exact(monkeypatch):
    monkeypatch.setenv("SPPNET_FLOAT32", "1")
    monkeypatch.setitem(PLANS, "tiny", Plan((Conv(8, 3), Pool(2, 2), Conv(8, 3)), 30, 4, (8, 8)))


def pictures(*sizes):
    rng = np.random.default_rng(5)
    return [np.asarray(shapes_picture(rng)[0].resize(size)) for size in sizes]


def tiny_classifier(levels=None):
    torch.manual_seed(0)
    net, names = network("tiny", 7, levels=levels), tuple("abcdefg")
    net.head[-1].weight.data *= 0.1
    fields = {"threshold": 0.0, "value_range": None, "learnt_from": frozenset()}
    return NetClassifier.of(net, torch.device("cpu"), classes=names, class_ids=names, **fields)


def assert_classifies_alike(model, path):
    export(model, path)
    session = onnxruntime.InferenceSession(path)
    for pixels in pictures((97, 61), (40, 300), (900, 700), (1, 1)):
        (scores, labels), expected = session.run(None, {"image": pixels}), model.predict(pixels)
        assert [model.classes[label] for label in labels] == expected.labels.tolist()
        np.testing.assert_allclose(scores, expected.scores, atol=1e-4)


def test_the_detector_gives_predicts_boxes_at_any_size_without_sppnet(model_file, tmp_path):
    graph, given = tmp_path / "model.onnx", tmp_path / "pictures.npz"
    command = ["export", str(model_file), "-o", str(graph)]
    assert CliRunner().invoke(main, command, catch_exceptions=False).exit_code == 0
    images = [*pictures((220, 150), (131, 177), (1500, 1100)), np.zeros((1, 1, 3), np.uint8)]
    np.savez(given, *images)
    command = [sys.executable, "-c", WITHOUT_SPPNET, graph, given]
    lines = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    results = sppnet.load(model_file).predict(images)
    assert sum(map(len, results)) >= 5
    for (boxes, scores, labels), expected in zip(map(json.loads, lines), results, strict=True):
        assert labels == expected.labels.tolist()
        np.testing.assert_allclose(np.reshape(boxes, (-1, 4)), expected.boxes, atol=0.05)
        np.testing.assert_allclose(scores, expected.scores, atol=1e-3)


@pytest.mark.parametrize(
    ("views", "levels"), [("ten-crop+whole", None), ("six-scales", (2, 1)), ("dense", None)]
)
def test_a_whole_network_gives_predicts_classes(views, levels, tmp_path):
    assert_classifies_alike(tiny_classifier(levels).using(views=views), tmp_path / "model.onnx")


def test_the_default_classifier_gives_predicts_classes(tmp_path):
    for place, pixels in enumerate(pictures(*[(60, 50)] * 6)):
        (folder := tmp_path / "set" / "abc"[place % 3]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{place}.png")
    model = sppnet.train(tmp_path / "set", backbone="resnet18.a1_in1k", sizes=64, levels=(2, 1))
    assert_classifies_alike(model, tmp_path / "model.onnx")


def test_what_cannot_be_exported_is_refused_and_writes_nothing(trained, tmp_path):
    for model, cause in [
        (trained.combined_with([trained]), "only a single classifier or default detector"),
        (trained.using(merge="accumulate"), "only 'nms'"),
        (tiny_classifier((2, 1)).using(views="dense"), "with a pyramid head"),
    ]:
        with pytest.raises(sppnet.InputError, match=cause):
            export(model, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
