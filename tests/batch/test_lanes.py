import threading
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import sppnet
from sppnet.batch import Summary, predict_all, predict_each
from sppnet.batch.packing import Packed, identity
from sppnet.tasks.lanes import side_by_side


def test_images_are_worked_on_at_once_and_share_the_cores(images, threads):
    threads(5)
    together = threading.Barrier(4, timeout=300)

    def work(path):
        together.wait()
        return path, torch.get_num_threads()

    paths, shares = zip(*side_by_side(work, images), strict=True)
    assert list(paths) == images
    assert sorted(shares[:4]) == [1, 1, 1, 2]
    assert torch.get_num_threads() == 5


def test_few_results_wait_and_closing_stops_a_network_midway(images, threads):
    threads(2)
    started, endless = [], threading.Event()

    def work(path):
        started.append(path)
        while path == images[1]:
            endless.set()
            torch.nn.Identity()(0)

    outcomes = side_by_side(work, [*images, *[images[0]] * 100])
    next(outcomes)
    assert endless.wait(300)
    outcomes.close()
    assert len(started) < 10


def test_a_huge_image_runs_alone_and_is_drawn_smaller(quick, images, threads, monkeypatch):
    threads(2)
    monkeypatch.setattr("sppnet.tasks.lanes.STREAMED_PIXELS", 2000)
    monkeypatch.setattr("sppnet.batch.predictor._DRAWN_PIXELS", 2000)
    Image.new("RGB", (200, 40)).save(images[3])
    seen = {}
    quick.trap = lambda path: seen.update({path: (torch.get_num_threads(), len(quick.asked))})
    predict_all(quick, images, "found", draw="drawn")
    assert seen.pop(images[3]) == (2, 3)
    assert {share for share, _ in seen.values()} == {1}
    with Image.open("drawn/a/3.png.boxes.jpg") as drawing:
        assert drawing.size == (100, 20)


def test_results_are_those_of_one_image_at_a_time(trained, shapes, threads):
    threads(2)
    paths = [*sorted(shapes.glob("images/test-*"))[:3], Path("absent.png")]
    *results, (_, error) = predict_each(trained, paths, threshold=0)
    assert isinstance(error, sppnet.InputError)
    for path, found in results:
        alone = trained.predict(path, 0).above(0.2)  # on two threads, which round otherwise
        np.testing.assert_allclose(found.above(0.2).to_numpy(), alone.to_numpy(), 1e-4, 1e-3)


def test_offset_pooling_in_one_lane_leaves_the_others_alone(shapes, threads):
    threads(2)
    model = sppnet.load("mobilenetv3_large_100.ra_in1k").using(views="dense", scales=1)
    paths = sorted(shapes.glob("images/test-*"))[:4]
    for path, found in zip(paths, model.predict(paths), strict=True):
        np.testing.assert_allclose(found.scores, model.predict(path).scores, atol=0.02)
    with pytest.raises(sppnet.InputError, match="absent"):
        model.predict([*paths, "absent.png"])


def test_a_packed_model_keeps_its_members_and_settings(trained, shapes):
    both = trained.using(zoom=1.5, merge="accumulate").combined_with([trained.using(zoom=1)])
    both = replace(both, threshold=0.2)
    rebuilt, path = Packed.of(both).opened("cpu"), shapes / "images/test-1.png"
    np.testing.assert_array_equal(rebuilt.predict(path).to_numpy(), both.predict(path).to_numpy())
    assert identity(rebuilt) == identity(both) != identity(both.using(merge="nms"))


def test_the_summary_suits_the_task(quick, images):
    found = replace(quick.predict(images[0], 0), labels=np.array(["细胞"] * 6))
    texts = {}
    for task in "detect", "localize":
        (summary := Summary(task, 0.5)).count(found)
        texts[task] = [line.strip() for line in str(summary).splitlines()]
    assert texts == {
        "detect": ["Found 6 objects in 1 image, at a threshold of 0.5.", "0  =a", "6  细胞"],
        "localize": ["Located the main object in 1 of 1 image.", "1  细胞"],
    }
    many = Summary("classify", 0, 780, counts=Counter({f"c{n}": n for n in range(40)}))
    first, top, *_, last = (line.strip() for line in str(many).splitlines())
    assert (first, top, last) == ("Classified 780 images.", "39  c39", "45  in 9 other classes")
