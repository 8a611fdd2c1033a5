import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from PIL import Image
from skimage import data

from sppnet import InputError, propose
from sppnet.geometry.boxes import iou
from sppnet.proposals.threads import in_threads, thread_count

PHOTO = data.astronaut()[::12, ::10]
OBJECTS = np.array([[4, 5, 18, 15], [22, 10, 36, 27]])


def scene(scale=1):
    picture = Image.new("RGB", (40 * scale, 30 * scale), "silver")
    for box, colour in zip(OBJECTS * scale, ["red", "navy"], strict=True):
        picture.paste(colour, tuple(box.tolist()))
    return picture


def worst_overlap(boxes, objects):
    return iou(torch.tensor(objects)[:, None].float(), torch.tensor(boxes)).amax(1).min()


@pytest.mark.parametrize("mode, scale", [("single", 3), ("quality", 1), ("fast", 3), ("fast", 100)])
def test_objects_are_found_in_the_original_pixels(mode, scale):
    assert worst_overlap(propose(scene(scale), mode), OBJECTS * scale) > 0.85


def test_each_mode_gives_more_boxes_than_the_one_before():
    single, fast, quality = (
        set(map(tuple, propose(PHOTO, mode))) for mode in ("single", "fast", "quality")
    )
    assert single < quality and len(single) < len(fast) < len(quality)


@pytest.mark.parametrize(
    "shape", [(1, 1), (5, 5), (3, 900), (900, 1, 3), (30, 60, 4), (1, 400_000)]
)
def test_any_shape_gives_distinct_boxes_inside_it(shape):
    boxes = propose(np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8))
    whole = [0, 0, shape[1], shape[0]]
    assert boxes.dtype == np.float32 and whole in boxes.tolist()
    assert (boxes >= 0).all() and (boxes[:, 2:] <= whole[2:]).all()
    assert (boxes[:, :2] < boxes[:, 2:]).all()
    assert len(np.unique(boxes, axis=0)) == len(boxes)


def test_a_flat_image_is_one_box():
    assert propose(Image.new("L", (50, 20), 99), "quality").tolist() == [[0, 0, 50, 20]]


def test_the_seed_sets_only_the_order():
    first, second = propose(PHOTO), propose(PHOTO, seed=1)
    assert not np.array_equal(first, second)
    assert sorted(first.tolist()) == sorted(second.tolist())


def test_every_kind_of_image_in_a_list(tmp_path):
    picture, exif = Image.fromarray(PHOTO), Image.Exif()
    exif[0x0112] = 3
    picture.rotate(180).save(tmp_path / "turned.png", exif=exif)
    kinds = [tmp_path / "turned.png", picture, PHOTO / 255, torch.tensor(PHOTO).permute(2, 0, 1)]
    expected = propose(PHOTO, "single").tolist()
    assert [boxes.tolist() for boxes in propose(kinds, "single")] == [expected] * 4
    assert propose([]) == []


def test_a_16_bit_file_keeps_its_contrast(tmp_path):
    path = tmp_path / "thermal.png"
    Image.fromarray(np.asarray(scene(2).convert("L")).astype(np.uint16) // 4 + 30_000).save(path)
    assert worst_overlap(propose(path), OBJECTS * 2) > 0.8
    assert len(propose(path, value_range=(0, 65535))) == 1


def test_bad_arguments(tmp_path):
    with pytest.raises(InputError, match="single, fast, quality"):
        propose(PHOTO, "best")
    with pytest.raises(InputError, match="seed"):
        propose(PHOTO, seed=-1)
    with pytest.raises(InputError, match=r"absent\.jpg"):
        propose([PHOTO, tmp_path / "absent.jpg"])


def test_threads_change_nothing(monkeypatch):
    images = [PHOTO, PHOTO[::-1], PHOTO[:, ::-1]]
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    expected = [propose(image).tolist() for image in images]
    for threads in "2", "6":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        assert thread_count() == int(threads)
        assert [boxes.tolist() for boxes in propose(images)] == expected
    with ThreadPoolExecutor(2) as callers:
        assert [boxes.tolist() for boxes in callers.map(propose, images)] == expected


def test_stopping_early_cancels_the_rest():
    started = []

    def work(item):
        started.append(item)
        return propose(PHOTO, "single")

    results = in_threads(work, range(500), 2)
    next(results)
    results.close()
    assert len(started) < 500


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_after_the_parent_has_used_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    expected = propose(PHOTO)
    with multiprocessing.get_context("fork").Pool(1) as children:
        assert np.array_equal(children.apply_async(propose, [PHOTO]).get(600), expected)


def test_a_later_process_compiles_nothing_and_needs_no_torch():
    propose(PHOTO)
    code = """
import sys, numpy, sppnet
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    sppnet.propose(numpy.eye(20), "quality")
print(len(compiled.buffer), "torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "0 False\n"
