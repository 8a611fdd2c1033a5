import numpy as np
import pytest
import torch
from PIL import Image
from scenes import SHAPES, noise, shapes_picture, write_set
from torchvision.ops import box_iou

import sppnet
from sppnet.data import image_size
from sppnet.errors import InputError
from sppnet.features.cache import MapCache
from sppnet.nets import network
from sppnet.proposals.stored import proposals_line
from sppnet.tasks.classify.whole import NetClassifier


@pytest.fixture
def picture(shapes):
    return shapes / "images/test-1.png"


def assert_same(a, b):
    assert len(a) and a.labels.tolist() == b.labels.tolist()
    assert (a.boxes.tolist(), a.scores.tolist()) == (b.boxes.tolist(), b.scores.tolist())


def test_it_learns_and_regression_tightens_its_boxes(model, shapes):
    scores = model.evaluate(shapes / "test.json")
    assert scores.ap50 > 0.5
    assert scores.ap > model.using(regress=False).evaluate(shapes / "test.json").ap
    assert f"Validation AP {scores.ap:.3f}" in model.summary


def test_scores_are_shares_and_boxes_of_a_class_overlap_little(model, picture):
    found = model.predict(picture, threshold=0)
    assert (np.diff([1, *found.scores, 0]) <= 0).all()
    assert 0 < len(model.predict(picture)) < len(found)
    boxes = torch.from_numpy(found.boxes[found.labels == "disc"])
    assert box_iou(boxes, boxes).fill_diagonal_(0).max() <= 0.3


def test_a_saved_model_takes_its_proposals_from_a_file(model, picture, tmp_path):
    model.save(tmp_path / "model")
    line = proposals_line(str(picture), image_size(picture), model.propose(picture))
    (tmp_path / "boxes.jsonl").write_text(line)
    loaded = sppnet.load(tmp_path / "model").using(proposals=tmp_path / "boxes.jsonl")
    assert_same(loaded.predict(picture), model.predict(picture))


def test_cached_maps_give_the_same_answer(model, picture):
    cache = MapCache()
    assert_same(model.cached_candidates(picture, cache), model.candidates(picture))
    assert cache.hits


def test_no_proposals_give_no_detections(model, picture):
    assert len(model.using(proposals=lambda _: []).candidates(picture)) == 0


@pytest.mark.parametrize("size", [(1, 1), (3, 90), (60, 40)])
def test_odd_images_give_boxes_inside_them(model, size):
    found = model.using(proposals=None, sizes=[32]).candidates(Image.new("L", size, 90))
    assert (found.width, found.height) == size
    assert ((found.boxes >= 0) & (found.boxes <= size * 2)).all()


def test_pooled_features_learn_from_one_box_a_class_and_an_empty_image(train, tmp_path):
    rng = np.random.default_rng(1)
    pictures = [shapes_picture(rng), (noise(rng, 80, 60), [])]
    data = write_set(tmp_path / "train.json", pictures, SHAPES | {"absent": 3})
    model = train(data, tune=False, regress=False)
    counts = model.predict(tmp_path / "images/train-1.png").counts()
    assert counts == {"disc": 1, "square": 1, "absent": 0}
    assert "AP is unknown" in model.summary
    with pytest.raises(InputError, match="trained without box regression"):
        model.using(regress=True)


def test_an_object_that_fills_a_flat_image_is_enough(train, tmp_path):
    pictures = [(Image.new("RGB", (5, 5)), [("disc", (0, 0, 5, 5))])]
    model = train(write_set(tmp_path / "train.json", pictures, SHAPES), steps=1, sizes=[32])
    assert all(tensor.isfinite().all() for tensor in model.heads.state_dict().values())


@pytest.mark.parametrize("name", ["zf5", "overfeat7"])
def test_a_papers_network_serves_as_the_backbone(train, shapes, picture, name, tmp_path):
    fields = {"threshold": 0.0, "value_range": None, "learnt_from": frozenset()}
    net, names = network(name, 2, width=1 / 32), ("a", "b")
    classifier = NetClassifier.of(
        net, torch.device("cpu"), classes=names, class_ids=names, **fields
    )
    classifier.save(tmp_path / "net")
    model = train(shapes / "train.json", backbone=str(tmp_path / "net"), steps=1)
    model.save(tmp_path / "model")
    loaded = sppnet.load(tmp_path / "model")  # whose Selective Search reaches into the corners
    assert_same(loaded.candidates(picture), model.using(proposals=None).candidates(picture))
    with pytest.raises(InputError, match="has no weights"):
        train(shapes / "train.json", backbone=name)


def test_held_back_images_give_an_estimate(train, tmp_path):
    rng = np.random.default_rng(0)
    pictures = [(noise(rng, 48, 48), [("disc", (0, 0, 44, 44))]) for _ in range(34)]
    model = train(write_set(tmp_path / "train.json", pictures, SHAPES), steps=1, sizes=[32])
    assert "on 5 images held back" in model.summary


@pytest.mark.parametrize(
    "options",
    [{"sizes": []}, {"sizes": "whole"}, {"sizes": [0]}, {"steps": 0}, {"pooling": "median"}],
)
def test_bad_options_are_refused(train, shapes, options):
    with pytest.raises(InputError, match=f"^{next(iter(options))} "):
        train(shapes / "train.json", **options)


def test_a_setting_goes_to_the_combined_models_that_have_it(model, trained):
    both = model.combined_with([trained])
    ours, theirs = both.using(zoom=2, sizes=[96], merge="accumulate").members
    assert (ours.sizes, theirs.zoom) == ((96,), 2)
    assert ours.merge == theirs.merge == "accumulate"
    with pytest.raises(sppnet.InputError, match="views: does not apply"):
        both.using(views="dense")
