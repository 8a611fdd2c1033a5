import errno
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from sppnet.cli import main


@pytest.mark.parametrize("command", [[], *([name] for name in main.commands)])
def test_help_imports_nothing_heavy(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "sppnet", *command, "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout.startswith("Usage: sppnet")
    assert "click" in imported
    assert imported.isdisjoint({"torch", "numpy", "PIL"})


@pytest.mark.parametrize(
    ("failure", "status", "message"),
    [
        (KeyboardInterrupt(), 130, "Interrupted."),
        (
            OSError(errno.ENOSPC, "No space left on device"),
            1,
            "found.jsonl: No space left on device",
        ),
    ],
)
def test_a_failure_midway_leaves_the_earlier_results_whole(
    run, model_file, pictures, tmp_path, monkeypatch, failure, status, message
):
    from sppnet import Detector

    run("predict", model_file, pictures[0], "-o", "out/found.jsonl")
    earlier = (tmp_path / "out/found.jsonl").read_bytes()
    predict = Detector.predict

    def fail_on_the_second(model, image, threshold):
        if image == pictures[1]:
            raise failure
        return predict(model, image, threshold)

    monkeypatch.setattr(Detector, "predict", fail_on_the_second)
    result = run("predict", model_file, *pictures[:2], "-o", "out/found.jsonl", status=status)
    assert result.stderr.strip().endswith(message)
    assert (tmp_path / "out/found.jsonl").read_bytes() == earlier

    monkeypatch.setattr(Detector, "predict", predict)
    result = run("predict", model_file, *pictures[:2], "-o", "out/found.jsonl", "--resume")
    assert result.stderr.startswith("1 of 2 images already done.")
    (whole,) = (file.read_bytes() for file in (tmp_path / "out").iterdir())
    assert whole.startswith(earlier) and whole.count(b"\n") == 2


def test_a_closed_pipe_ends_quietly(model_file, pictures):
    reading, writing = os.pipe()
    os.close(reading)
    arguments = [sys.executable, "-m", "sppnet", "predict", model_file, pictures[0]]
    done = subprocess.run(arguments, stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert (done.returncode, done.stderr) == (1, "")


def test_a_hub_that_is_out_of_reach_gets_one_line(tmp_path):
    Image.new("RGB", (9, 9)).save(photo := tmp_path / "a.png")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "NO_PROXY": "*"}
        hub |= {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "0"}
        arguments = [sys.executable, "-m", "sppnet", "predict", "resnet18.a1_in1k", photo]
        done = subprocess.run(arguments, env=os.environ | hub, capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and "local-dir:FOLDER" in line


def test_an_output_replaces_only_its_own_kind(refused, run, model_file, data, pictures):
    shutil.copy(model_file, "other.safetensors")
    Path("notes.md").write_text("mine")
    for output in "other.safetensors", "notes.md":
        assert "may be your data" in refused("predict", model_file, pictures[0], "-o", output)
        assert "may be your data" in refused("propose", pictures[0], "-o", output)
    run("propose", pictures[0], "-o", "boxes.jsonl")
    assert "may be your data" in refused("train", data, "-o", "boxes.jsonl")
    assert Path("other.safetensors").read_bytes() == model_file.read_bytes()


def test_an_image_that_is_named_in_two_ways_is_done_once(run, pictures):
    result = run("propose", pictures[0], os.path.relpath(pictures[0]))
    assert len(result.stdout.splitlines()) == 1
