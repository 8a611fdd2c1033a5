import errno
import os
import subprocess
import sys

import pytest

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
