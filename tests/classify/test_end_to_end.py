import os
import shutil
import signal
import socket
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import Image
from safetensors.torch import load_file

import sppnet
from sppnet.cli import main
from sppnet.data import read_labels
from sppnet.errors import InputError
from sppnet.features import pictures
from sppnet.features.augmentation import Augmentation
from sppnet.nets import network
from sppnet.tasks.classify.feed import Piece
from sppnet.tasks.classify.pupil import Pupil

TINY = {"recipe": "spp", "width": 1 / 16, "sizes": 64}
OPTIONS = ["--recipe", "spp", "--width", "0.0625", "--sizes", "80,64", "--epochs", "3"]

DYING = """
import os, signal
from sppnet.cli import main
from sppnet.tasks.checkpoint import Checkpoint

def offer(self, trainer, history, offer=Checkpoint.offer):
    self.due = 0
    offer(self, trainer, history)
    if trainer.taken == 6:
        os.kill(os.getpid(), signal.SIGKILL)

Checkpoint.offer = offer
main()
"""


@pytest.fixture(scope="module")
def stripes(tmp_path_factory):
    """Pictures of several shapes, whose class is their pattern and not their colour."""
    folder, rng = tmp_path_factory.mktemp("stripes"), np.random.default_rng(0)
    for split, count in ("train", 12), ("test", 5):
        for name, number in np.ndindex(3, count):
            y, x = np.indices(rng.choice([72, 100], 2)) // rng.integers(5, 9) % 2
            colours = rng.integers(0, 70, (2, 3)) + np.array([[20], [170]])
            path = folder / split / ("across", "checks", "down")[name] / f"{number}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(colours[(y, x ^ y, x)[name]].astype(np.uint8)).save(path)
    return folder


@pytest.fixture(scope="module")
def learnt(stripes, tmp_path_factory):
    model = sppnet.train(stripes, val=stripes / "test", epochs=25, **TINY)
    model.save(path := tmp_path_factory.mktemp("learnt") / "m.safetensors")
    return model, path


@pytest.fixture
def shown(monkeypatch):
    """The pieces of every step."""
    steps, losses = [], Pupil.losses

    def noted(self, pieces, done):
        steps.append(list(pieces))
        return losses(self, steps[-1], done)

    monkeypatch.setattr(Pupil, "losses", noted)
    return steps


def command(data, output, *more, status=0):
    arguments = ["train", str(data), "-o", str(output), *OPTIONS, *more]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def test_a_papers_network_learns_from_scratch_and_reopens(stripes, learnt):
    model, path = learnt
    assert sppnet.load(path).evaluate(stripes).top1 == model.evaluate(stripes).top1 > 0.85
    assert "on 5 held-back images" in model.summary and "Validation top-1" in model.summary


@pytest.mark.parametrize(
    "options",
    [
        {"recipe": "overfeat", "width": 1 / 32, "sizes": 135, "epochs": 25},
        {"recipe": "spp", "backbone": "test_resnet", "scratch": True, "sizes": 64, "epochs": 8},
    ],
)
def test_other_networks_learn(stripes, options):
    assert sppnet.train(stripes, **options).using(views="centre").evaluate(stripes).top1 > 0.85


def test_going_on_from_a_model_keeps_what_it_knows_of_the_same_classes(stripes, learnt):
    labels = read_labels(stripes)
    others = [replace(one, labels=2 - one.labels) for one in labels.images if one.labels[0]]
    fewer = replace(labels, images=tuple(others), classes=("down", "checks"), class_ids=(0, 1))
    earlier = {"recipe": "spp", "backbone": str(learnt[1])}
    kept = sppnet.train(fewer, epochs=1, rate=1e-9, **earlier)
    assert kept.evaluate(fewer).top1 > 0.9 and kept.learnt_from == learnt[0].learnt_from

    renamed = replace(fewer, classes=("a", "b"))
    assert sppnet.train(renamed, epochs=4, levels=(2, 1), **earlier).evaluate(renamed).top1 > 0.9


@pytest.mark.parametrize("sizes", [(80, 64), "random", "whole"])
def test_each_epoch_shows_each_image_once_at_its_size(stripes, shown, sizes):
    options = {"sizes": sizes, "epochs": 3, "batch": 18, "hold_back": False, "width": 1 / 64}
    sppnet.train(stripes, recipe="spp", backbone="overfeat5", **options)
    epochs = [shown[start] + shown[start + 1] for start in (0, 2, 4)]
    orders = [tuple(np.concatenate([piece.places for piece in pieces])) for pieces in epochs]
    assert len(set(orders)) == 3 and all(sorted(order) == list(range(36)) for order in orders)
    shapes = [{tuple(piece.pixels.shape[1:3]) for piece in pieces} for pieces in epochs]
    if sizes == "whole":
        assert shapes == [{(260, 260), (260, 356), (356, 260)}] * 3
    elif sizes == "random":
        sides = {side for ((side, _),) in shapes}
        assert len(sides) > 1 and sides <= set(range(180, 225))
    else:
        assert shapes == [{(80, 80)}, {(64, 64)}, {(80, 80)}]


def test_a_smaller_size_is_the_same_crop_resized_and_grey_stays_grey():
    picture = Image.linear_gradient("L").rotate(30).resize((300, 256)).convert("RGB")
    augment = Augmentation.of(224, True, [picture])
    large, small = (augment(picture, size, np.random.default_rng(3)) for size in (224, 180))
    assert np.abs(np.subtract(large.resize((180, 180)), small, dtype=int)).mean() < 1
    assert not np.ptp(large, axis=2).any()
    assert large != augment(picture, 224, np.random.default_rng(4))


def test_pictures_are_the_same_whether_or_not_they_fit_the_store(stripes, monkeypatch):
    monkeypatch.setattr(pictures, "_MOST_BYTES", 2 * 30 * 20 * 3)
    paths = sorted(stripes.glob("test/down/*"))
    store = pictures.Pictures(paths, [(30, 20)] * 5, None)
    first, decoded, load = [store[place] for place in range(5)], [], pictures.load_image
    monkeypatch.setattr(pictures, "load_image", lambda p, **k: decoded.append(p) or load(p, **k))
    assert [store[place].tobytes() for place in range(5)] == [one.tobytes() for one in first]
    assert decoded == paths[2:]
    store.close()


def test_boxes_give_a_multi_label_model_that_ignores_difficult_objects(stripes):
    labels = read_labels(stripes)
    first, *others = labels.images
    twice = {name: getattr(first, name).repeat(2, 0) for name in ("boxes", "ignored", "crowd")}
    both = replace(first, labels=np.array([0, 1]), **twice)
    boxed = replace(labels, images=(both, *others), boxed=True)
    model = sppnet.train(boxed, task="classify", epochs=1, **TINY)
    assert model.multi_label and model.threshold == 0.5

    image = replace(boxed.images[0], labels=np.array([0, 1]), ignored=np.array([False, True]))
    pupil = Pupil(network("zf5", 3, width=1 / 64), [image], True, False, torch.device("cpu"))
    next(
        pupil.losses([Piece([0], torch.zeros(1, 64, 64, 3, dtype=torch.uint8), 1, 0)], 0)
    ).backward()
    assert pupil.net.head[-1].bias.grad.sign().tolist() == [-1, 0, 1]


@pytest.mark.parametrize("sizes", [64, "whole"])
def test_odd_images_train(tmp_path, sizes):
    for name, mode, size in (
        ("a/1", "L", (1, 1)),
        ("a/2", "I;16", (3, 900)),
        ("b/1", "RGBA", (9, 5)),
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new(mode, size, 200).save(tmp_path / f"{name}.png")
    model = sppnet.train(tmp_path, epochs=1, **TINY | {"sizes": sizes})
    assert model.predict(tmp_path / "a/2.png").scores.sum() == pytest.approx(1)
    assert "accuracy is unknown" in model.summary


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sizes": "big"}, "numbers, random or whole"),
        ({"sizes": (224, 8)}, "from 64 to 1024"),
        ({"levels": "none"}, "6 bins; 112 does"),
        ({"levels": "all"}, "levels all"),
        ({"epochs": 0}, "epochs 0"),
        ({"rate": float("nan")}, "rate nan"),
        ({"rate": 1e30}, "diverged"),
        ({"resume": True}, "needs the path"),
        ({"backbone": "gone.safetensors", "width": None}, "gone.safetensors: no such file"),
        ({"backbone": "test_resnet"}, "only the papers' networks can be narrowed"),
    ],
)
def test_bad_options_are_named(stripes, options, cause):
    with pytest.raises(InputError, match=cause):
        sppnet.train(stripes, **TINY | options)


def test_a_killed_run_resumes_to_the_same_file(stripes, tmp_path):
    output, checkpoint = tmp_path / "m.safetensors", tmp_path / "m.safetensors.checkpoint"
    threads = {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    dying = [sys.executable, "-c", DYING, "train", stripes, "-o", output, *OPTIONS]
    assert subprocess.run(dying, env=os.environ | threads).returncode == -signal.SIGKILL
    left = checkpoint.read_bytes()

    assert "go on from it with --resume" in command(stripes, output, status=1)
    assert "other epochs;" in command(stripes, output, "--resume", "--epochs", "4", status=1)
    other = shutil.copytree(stripes, tmp_path / "other")
    (other / "train/down/0.png").rename(other / "train/across/12.png")
    assert "other data;" in command(other, output, "--resume", status=1)
    assert checkpoint.read_bytes() == left and not output.exists()

    assert "resumed" in command(stripes, output, "--resume")
    resumed = output.read_bytes()
    assert "resumed" not in command(stripes, output, "--resume")
    assert output.read_bytes() == resumed
    assert sorted(tmp_path.iterdir()) == [output, other]


def test_two_processes_learn_what_one_does(stripes, tmp_path, monkeypatch):
    monkeypatch.setenv("SPPNET_FLOAT32", "1")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    # With one image a pass the work is cut up alike, so even dropout is the same. The last
    # step of each epoch leaves the second process with nothing to do.
    alone, shared, more = (
        tmp_path / "alone",
        tmp_path / "shared",
        ["--batch", "2", "--rate", "1e-3"],
    )
    monkeypatch.setattr("sppnet.tasks.classify.feed._PIXELS_PER_CPU_PASS", 1)
    command(stripes, alone, *more)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={port}"]
    train = ["-m", "sppnet", "train", stripes, "-o", shared, *OPTIONS, *more]
    done = subprocess.run([*torchrun, *train], capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Saved the model") == done.stdout.count("2 processes") == 1
    assert sorted(tmp_path.iterdir()) == [alone, shared]
    torch.testing.assert_close(load_file(shared), load_file(alone), atol=1e-4, rtol=0)
