"""Selective Search beside OpenCV's: `python benchmarks/proposals.py VOC_FOLDER [speed|recall]`."""

import argparse
import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch

import sppnet
from sppnet.data import LabelledImage, read_labels
from sppnet.geometry.boxes import iou


def opencv_fast(path: Path) -> np.ndarray:
    search = cv2.ximgproc.segmentation.createSelectiveSearchSegmentation()
    search.setBaseImage(cv2.imread(str(path)))
    search.switchToSelectiveSearchFast()
    corners, sizes = np.hsplit(search.process().astype(np.float32), 2)
    return np.hstack([corners, corners + sizes])


def seconds(method: Callable[[Path], object], path: Path) -> float:
    start = time.perf_counter()
    method(path)
    return time.perf_counter() - start


def speed(images: Sequence[LabelledImage]) -> None:
    """One call an image, decoding included. The methods take turns, so that drift hits all."""
    ours = {mode: partial(sppnet.propose, mode=mode) for mode in ("single", "fast", "quality")}
    methods = {"OpenCV fast": opencv_fast} | ours
    for method in methods.values():
        method(images[0].path)
    print(f"ms an image, over {len(images)} images\n")
    print("| threads, each side |", " | ".join(methods), "| fast against OpenCV |")
    print("|---" * 6 + "|")
    for threads in 1, 2:
        os.environ["OMP_NUM_THREADS"] = str(threads)
        cv2.setNumThreads(threads)
        times = [[seconds(method, image.path) for method in methods.values()] for image in images]
        means = dict(zip(methods, 1000 * np.mean(times, 0), strict=True))
        ratio = means["OpenCV fast"] / means["fast"]
        print(f"| {threads} |", *(f"{ms:.1f} |" for ms in means.values()), f"{ratio:.1f}x |")


def recall(images: Sequence[LabelledImage], few: int) -> None:
    print("| method | images | boxes | recall | mean best overlap | MABO | with difficult |")
    print("|---" * 7 + "|")
    paths = [image.path for image in images]
    found = {
        "single": sppnet.propose(paths, "single"),
        "fast": sppnet.propose(paths, "fast"),
        "quality": sppnet.propose(paths[:few], "quality"),
        "OpenCV fast": [opencv_fast(path) for path in paths[:few]],
    }
    for name, count, most in [
        ("single", len(images), None),
        ("fast", len(images), 2000),
        ("fast", len(images), None),
        ("fast", few, 2000),
        ("quality", few, 2000),
        ("quality", few, None),
        ("OpenCV fast", few, 2000),
    ]:
        boxes = [boxes[:most] for boxes in found[name][:count]]
        print(f"| {name}, {f'first {most:,}' if most else 'all'} |", figures(images[:count], boxes))


def figures(images: Sequence[LabelledImage], proposals: Sequence[np.ndarray]) -> str:
    overlaps = np.concatenate(
        [
            iou(torch.tensor(image.boxes)[:, None], torch.tensor(boxes)).amax(1).numpy()
            for image, boxes in zip(images, proposals, strict=True)
        ]
    )
    counts = ~np.concatenate([image.ignored for image in images])
    best, labels = overlaps[counts], np.concatenate([image.labels for image in images])[counts]
    mabo = np.mean([best[labels == label].mean() for label in np.unique(labels)])
    return (
        f"{len(images)} | {np.mean(list(map(len, proposals))):,.0f} | {np.mean(best > 0.5):.3f} | "
        f"{best.mean():.3f} | {mabo:.3f} | {np.mean(overlaps > 0.5):.3f} / {overlaps.mean():.3f} |"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a labelled set, such as VOC 2007")
    parser.add_argument("part", nargs="?", choices=["speed", "recall"], help="default: both")
    parser.add_argument("--split", default="val")
    parser.add_argument("--timed-images", type=int, default=30)
    parser.add_argument("--few", type=int, default=100, help="images for the slow methods' recall")
    arguments = parser.parse_args()
    labelled = read_labels(arguments.data, split=arguments.split, purpose="eval").images
    if arguments.part != "recall":
        speed(labelled[: arguments.timed_images])
    if arguments.part != "speed":
        recall(labelled, arguments.few)
