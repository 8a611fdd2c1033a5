import json

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import Image

import sppnet
from sppnet.cli import main
from sppnet.learn.sliding_loss import picked
from sppnet.nets import network
from sppnet.tasks.classify.whole import NetClassifier
from sppnet.tasks.overfeat import examples, training
from sppnet.tasks.overfeat.recogniser import Look
from sppnet.tasks.overfeat.voting import guesses

BACKBONE = "mobilenetv3_large_100.ra_in1k"


def train(data, steps, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "_LEAST_STEPS", steps)
        patch.setattr(training, "_EFFORT", 0)
        patch.setattr(examples, "_VIEW_BUDGET", 0)
        return sppnet.train(data, **{"backbone": BACKBONE} | options)


@pytest.fixture(scope="module")
def model(shapes):
    return train(shapes / "train.json", 60, task="localize", classes="backbone").using(scales=2)


@pytest.fixture
def picture(shapes):
    return shapes / "images/test-1.png"


def assert_same(a, b):
    assert len(a) and a.labels.tolist() == b.labels.tolist()
    assert a.scores.tolist() == b.scores.tolist()


def test_it_learns_to_detect_with_either_merge(model, shapes):
    for merge in "accumulate", "nms":
        assert model.using(task="detect", merge=merge).evaluate(shapes / "test.json").ap50 > 0.6


def test_one_pass_at_each_scale_answers_all_three_tasks(model, picture):
    passes = []
    with model.recogniser.classifier.backbone.net.trunk.register_forward_hook(
        lambda *_: passes.append(1)
    ):
        found = model.recognise(picture)
    assert len(passes) == model.scales
    assert_same(found.classes, model.using(task="classify").predict(picture))
    assert_same(found.locations, model.predict(picture))
    assert_same(found.objects, model.using(task="detect").predict(picture))


def test_it_locates_a_class_for_which_it_saw_no_box(model):
    from skimage import data

    found = model.predict(data.coffee())
    assert len(found) == 5 and {"espresso", "cup"} & set(found.labels)
    assert model.using(task="detect").classes == ("disc", "square")


def test_one_file_does_each_task_on_the_command_line(model, picture, tmp_path):
    model.save(file := tmp_path / "model.safetensors")
    for task, key in ("classify", "classes"), ("localize", "detections"), ("detect", "detections"):
        done = CliRunner().invoke(main, ["predict", str(file), str(picture), "--task", task])
        expected = model.using(task=task).predict(picture)
        assert [one["label"] for one in json.loads(done.stdout)[key]] == expected.labels.tolist()


def test_its_layers_can_be_read(model, picture):
    assert sppnet.Inspector(model).maps(picture).values.shape[0] == 960


def test_a_per_class_regressor_localises_the_labels_classes(shapes):
    model = train(shapes / "train.json", 40, task="localize", regressor="per-class")
    assert model.using(scales=2).evaluate(shapes / "test.json").top5_error <= 0.25
    scan = model.using(scales=1).scan(shapes / "images/test-1.png")
    assert scan.scores.shape == (2, len(scan.y), len(scan.x))


@pytest.mark.parametrize("name", ["overfeat-fast", "overfeat-accurate"])
def test_a_papers_network_takes_the_heads_too(name, shapes, picture, tmp_path):
    fields = {"threshold": 0.0, "value_range": None, "learnt_from": frozenset()}
    net, names = network(name, 3, width=1 / 32), ("a", "b", "c")
    trunk = NetClassifier.of(net, torch.device("cpu"), classes=names, class_ids=names, **fields)
    trunk.save(file := tmp_path / "net.safetensors")
    model = train(
        shapes / "train.json", 2, recipe="overfeat", backbone=str(file), classes="backbone"
    )
    found = model.recognise(picture)
    assert set(found.classes.labels) == set(names) and set(found.locations.labels) <= set(names)
    assert model.task == "detect" and model.classes == ("disc", "square")


@pytest.mark.parametrize("size", [(1, 1), (3, 900)])
def test_odd_images_give_boxes_inside_them(model, size):
    found = model.using(scales=1).candidates(Image.new("L", size, 90))
    assert len(found) and ((found.boxes >= 0) & (found.boxes <= size * 2)).all()


def test_many_weak_votes_that_agree_beat_one_strong_vote():
    boxes = torch.tensor([[0.0, 0, 10, 10], [50, 50, 90, 90], [52, 50, 92, 90], [54, 50, 94, 90]])
    scores = torch.tensor([[0.8], [0.4], [0.4], [0.4]])
    found = guesses([Look(None, None, (1, 4), boxes[:, None], scores)], [scores])
    np.testing.assert_allclose(found.boxes, [[52, 50, 92, 90], [0, 0, 10, 10]])
    np.testing.assert_allclose(found.scores, [0.6, 0.4], rtol=1e-6)


def test_the_worst_negatives_are_picked_with_a_few_others():
    losses = picked(torch.arange(100.0), positives=2)
    assert losses[:6].tolist() == [99, 98, 97, 96, 95, 94] and len(set(losses.tolist())) == 8


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"classes": "all"}, "choose from"),
        ({"classes": "backbone", "regressor": "per-class"}, "no boxes for the backbone's"),
    ],
)
def test_bad_options_are_refused(shapes, options, cause):
    with pytest.raises(sppnet.InputError, match=cause):
        sppnet.train(shapes / "train.json", task="localize", **options)
