"""The default classifier on Caltech101 and VOC2007.

python benchmarks/classification.py DATA [time] [variants] [voc]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import running
import torch

import sppnet
from sppnet.data import read_labels
from sppnet.features.extraction import render


def backbone_pass(model, labels) -> float:
    """Seconds for the network alone, on the views that the model takes, batched by shape."""
    groups = {}
    for image in labels.images:
        view = model.optics.view((image.width, image.height), 1)
        groups.setdefault(view.canvas, []).extend(render(image.path, [view], None))
    batches = [b for group in groups.values() for b in torch.tensor(np.stack(group)).split(6)]
    model.backbone(batches[0])
    started = time.perf_counter()
    for batch in batches:
        model.backbone(batch)
    return time.perf_counter() - started


def calibration_error(truth, results) -> float:
    """The mean gap between confidence and accuracy, over ten equal groups of images."""
    confidence = np.array([found.scores[0] for found in results])
    pairs = zip(results, truth.images, strict=True)
    right = np.array([found.labels[0] == truth.classes[image.labels[0]] for found, image in pairs])
    groups = np.array_split(confidence.argsort(), 10)
    return np.mean([abs(confidence[group].mean() - right[group].mean()) for group in groups])


def timed(data: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "model.safetensors"
        run = running.train(data / "caltech101", path)
        model = sppnet.load(path)
    one_pass = backbone_pass(model, read_labels(data / "caltech101"))
    print(f"sppnet train: {run.seconds:.1f} s, {run.gigabytes:.1f} GB")
    print(f"one backbone pass: {one_pass:.1f} s; ratio {run.seconds / one_pass:.2f}")


def variants(data: Path) -> None:
    test = read_labels(data / "caltech101", purpose="eval")
    default = sppnet.train(data / "caltech101")
    print(default.summary.partition("Model")[2], "\n\n| model | top-1 | calibration error |")

    def report(name, model):
        scores, truth, results = model.judge(test)
        print(
            f"| {name} | {scores.top1:.1%} | {calibration_error(truth, results):.3f} |", flush=True
        )

    report(f"default, levels {default.levels}", default)
    same = {"sizes": default.optics.side, "levels": default.levels}
    changes = [{"levels": levels} for levels in ((1,), (4, 3, 2, 1), (6, 3, 2, 1))]
    for change in [*changes, {"views": "centre"}, {"views": "warp"}]:
        if same | change != same:
            report(change, sppnet.train(data / "caltech101", **same | change))


def voc(data: Path) -> None:
    model = sppnet.train(data / "voc2007", task="classify")
    print(model.summary.partition("Model")[2])
    print(f"val mAP {model.evaluate(data / 'voc2007', metric='voc07').ap:.1%}")


if __name__ == "__main__":
    parts = {"time": timed, "variants": variants, "voc": voc}
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]))
