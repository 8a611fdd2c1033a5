import multiprocessing
import os
import resource
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from PIL import Image

from sppnet import InputError
from sppnet.batch import predict_all
from sppnet.data.exports import FORMATS


def contents(folder):
    files = (file for file in Path(folder).rglob("*") if file.is_file())
    return {file.relative_to(folder): file.read_bytes() for file in files}


def trapped(model, image, action):
    return replace(model, asked=[], trap=lambda path: path == image and action())


def interrupt():
    raise KeyboardInterrupt


def stop_at(image, model, *arguments, **options):
    with pytest.raises(KeyboardInterrupt):
        predict_all(trapped(model, image, interrupt), *arguments, **options)


def in_child(work):
    def alone():
        torch.set_num_threads(1)
        work()

    child = multiprocessing.get_context("fork").Process(target=alone)
    child.start()
    child.join()
    return child.exitcode


@pytest.mark.parametrize("form", FORMATS)
def test_a_run_stopped_in_every_way_ends_as_an_unbroken_one(quick, images, threads, form):
    def run(model, folder, **options):
        where = {"format": form, "draw": f"{folder}/drawn"}
        return predict_all(model, "in", f"{folder}/found", **where, **options)

    threads(2)
    unbroken = run(replace(quick, asked=[]), "whole")
    journal = Path("cut/found/.partial" if form in ("voc", "yolo") else "cut/found.partial")

    killed = trapped(quick, images[2], lambda: os.kill(os.getpid(), signal.SIGKILL))
    assert in_child(lambda: run(killed, "cut")) == -signal.SIGKILL
    assert len(journal.read_bytes().splitlines()) == 1 + 2
    with pytest.raises(KeyboardInterrupt):
        run(trapped(quick, images[5], interrupt), "cut", resume=True)
    journal.write_bytes(journal.read_bytes()[:-9])

    summary = run(quick, "cut", resume=True)
    assert sorted(quick.asked) == images[4:]
    assert summary == replace(unbroken, resumed=4)
    assert contents("cut") == contents("whole")


def test_a_full_disk_loses_nothing(quick, images):
    def cramped():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
        with pytest.raises(OSError) as raised:
            predict_all(quick, "in", "found.jsonl")
        assert raised.value.filename == "found.jsonl"

    predict_all(quick, "in", "found.jsonl")
    whole = Path("found.jsonl").read_bytes()
    assert in_child(cramped) == 0
    assert Path("found.jsonl").read_bytes() == whole
    assert not Path("found.jsonl.partial").read_bytes().endswith(b"\n")
    assert 0 < predict_all(quick, "in", "found.jsonl", resume=True).resumed < len(images)
    assert Path("found.jsonl").read_bytes() == whole


def test_unfinished_work_is_neither_lost_nor_mixed(quick, images):
    stop_at(images[5], quick, "in", "found")
    kept = Path("found.partial").read_bytes()
    for model, inputs, options, cause in [
        (quick, "in", {"resume": False}, "holds 5 images of an unfinished run"),
        (replace(quick, weight=2.0), "in", {}, "its model"),
        (quick.using(zoom=2), "in", {}, "its zoom"),
        (quick, "in", {"threshold": 0.1}, "its threshold"),
        (quick, "in", {"format": "coco"}, "its format"),
        (quick, "in", {"draw": "drawn"}, "its drawings"),
        (quick, "in/a", {}, "results for 1 other image"),
    ]:
        with pytest.raises(InputError, match=cause):
            predict_all(model, inputs, "found", **{"resume": True} | options)
        assert Path("found.partial").read_bytes() == kept
    assert not Path("found").exists()


def test_images_that_changed_meanwhile_are_taken_as_they_now_are(quick, images):
    stop_at(images[5], quick, "in", "found", draw="drawn")
    Image.new("RGB", (50, 50)).save(images[0])
    images[1].unlink()
    Path("drawn/a/2.png.boxes.jpg").unlink()
    shutil.copy(images[7], added := Path("in/a/new.png"))
    predict_all(quick, "in", "found", draw="drawn", resume=True)
    assert sorted(quick.asked) == [images[0], images[2], added, *images[5:]]
    predict_all(quick, "in", "afresh")
    assert Path("found").read_bytes() == Path("afresh").read_bytes()


def test_a_damaged_image_is_named_again_even_if_nothing_else_is_left(quick, images):
    images[-1].write_bytes(b"")
    stop_at(images[-1], quick, "in", "found")
    summary = predict_all(quick, "in", "found", resume=True)
    assert (summary.images, summary.errors) == (7, [f"{images[-1]}: the file is empty"])


def test_a_folder_that_drops_out_stops_the_run(quick, images, threads):
    threads(1)
    with pytest.raises(InputError, match="is gone"):
        predict_all(trapped(quick, images[4], lambda: Path("in").rename("away")), "in", "found")
    Path("away").rename("in")
    assert predict_all(quick, "in", "found", resume=True).resumed == 4


def test_a_labelled_set_among_its_images_does_not_take_in_its_own_copies(quick, images):
    stop_at(images[5], quick, "in", "in/found", format="voc")
    assert predict_all(quick, "in", "in/found", format="voc", resume=True).images == len(images)
    with pytest.raises(InputError, match="may be your data"):
        predict_all(quick, "in/a", "in/found", format="voc", resume=True)


def test_two_runs_do_not_share_an_output(quick, images):
    def second():
        with pytest.raises(InputError, match="being written by another run"):
            predict_all(quick, "in", "found", resume=True)
        tried.append(True)

    tried = []
    assert predict_all(trapped(quick, images[3], second), "in", "found").images == len(images)
    assert tried


def test_what_cannot_be_resumed_is_refused(quick, images):
    Path("found.partial").write_text("my notes")
    with pytest.raises(InputError, match="may be your data"):
        predict_all(quick, "in", "found", resume=True)
    assert Path("found.partial").read_text() == "my notes"
    with pytest.raises(InputError, match="needs an output"):
        predict_all(quick, "in", resume=True)
