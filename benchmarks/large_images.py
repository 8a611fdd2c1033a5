"""Huge images: memory, time and accuracy on mosaics of labelled images.

python benchmarks/large_images.py size   MODEL TEST.json [--sides 15000 30000] [--suffix .tif]
python benchmarks/large_images.py slices MODEL TEST.json [--sides 4000]
python benchmarks/large_images.py halo   MODEL TEST.json
python benchmarks/large_images.py zoom   MODEL TEST.json
python benchmarks/large_images.py share  MODEL TEST.json
"""

import argparse
import json
import math
import os
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import running
import torch
from mosaics import shelved, write_mosaic

import sppnet
from sppnet.data import Detections, LabelSet, load_image, read_labels
from sppnet.features.tiles import TILE_SIDE
from sppnet.geometry.suppression import Scored, joined
from sppnet.metrics import coco_scores
from sppnet.tasks.detect.model import PresetDetector
from sppnet.tasks.detect.zooming import chosen_zoom

_SLICE, _STEP = 640, 512


def size(model: PresetDetector, labels: LabelSet, args: argparse.Namespace) -> None:
    """The whole `sppnet predict` command, with every candidate written."""
    for truth in _mosaics(labels, args):
        (image,) = truth.images
        command = [sys.executable, "-m", "sppnet", "predict", args.model, image.path]
        before = sum(os.times()[2:4])
        run = running.run([*command, "--threshold", "0"])
        cores = sum(os.times()[2:4]) - before
        rows = json.loads(run.output)["detections"]
        columns = (np.array([row[key] for row in rows]) for key in ("box", "score", "label"))
        found = Detections(*columns, model.classes, image.width, image.height, image.path)
        each = cores / (image.width * image.height / 1e6)
        print(
            f"{image.width:,} px: {run.seconds:.0f} s, {cores:.0f} core-seconds "
            f"({each:.3f} a megapixel), {run.gigabytes:.2f} GB, {len(image.boxes):,} objects, "
            f"{len(rows):,} candidates, AP {coco_scores(truth, [found]).ap:.3f}",
            flush=True,
        )


def slices(model: PresetDetector, labels: LabelSet, args: argparse.Namespace) -> None:
    """Tiles, beside the same model at the same zoom on 640 px slices that overlap by 20%."""
    model = replace(model, zoom=_labelled_zoom(model))
    for truth in _mosaics(labels, args):
        seconds = {}
        for name, predict in ("slices", partial(_sliced, model)), ("tiles", model.candidates):
            run = partial(predict, truth.images[0].path)
            ap = coco_scores(truth, [run()]).ap
            seconds[name] = min(timeit.repeat(run, number=1, repeat=args.runs))
            print(f"{name}: {seconds[name]:.2f} s, AP {ap:.3f}")
        print(f"tiles are {seconds['slices'] / seconds['tiles']:.2f} times as fast")


def halo(model: PresetDetector, labels: LabelSet, args: argparse.Namespace) -> None:
    """AP with each halo, beside one pass, on mosaics of about 30 images."""
    count = math.ceil(len(labels.images) / 33)
    mosaics = [shelved(labels.images[start::count]) for start in range(count)]
    truth = replace(labels, images=tuple(image for _, image in mosaics))
    tilings = {"one pass": (0, 10**6)} | {f"halo {h}": (h, TILE_SIDE) for h in args.halos}
    for name, tiling in tilings.items():
        tiled = replace(model, looks=((0, 1.0),), zoom=_labelled_zoom(model), tiling=tiling)
        results = [tiled.candidates(pixels) for pixels, _ in mosaics]
        print(f"{name}: AP {coco_scores(truth, results).ap:.4f}", flush=True)


def zoom(model: PresetDetector, labels: LabelSet, args: argparse.Namespace) -> None:
    """How often enlarged images and mosaics are each given the right zoom."""
    rng, labelled = np.random.default_rng(0), _labelled_zoom(model)
    for times in 3, 5, 9:
        right = np.zeros(2, int)
        for _ in range(args.runs):
            chosen = [labels.images[i] for i in rng.integers(len(labels.images), size=times**2)]
            larger = chosen[0].width * times, chosen[0].height * times
            images = load_image(chosen[0].path, size=larger), shelved(chosen)[0]
            zooms = [chosen_zoom(model, one, partial(model.looks_at, one)) for one in images]
            right += np.equal(zooms, labelled) == (False, True)
        print(f"{times} times the side, of {args.runs}: {right[0]} enlarged, {right[1]} mosaics")


def share(model: PresetDetector, labels: LabelSet, args: argparse.Namespace) -> None:
    """The share of the time from file to boxes that is spent outside the backbone and heads."""
    paths = [image.path for image in labels.images if image.width * image.height <= 1e6][:20]
    model.predict(paths[:3])
    inside: list[float] = []

    def timed(call: Callable[..., object]) -> Callable[..., object]:
        def recorded(*given: object) -> object:
            start, result = time.perf_counter(), call(*given)
            inside.append(time.perf_counter() - start)
            return result

        return recorded

    heads = model.heads
    for part in *model.backbone._modules, heads.neck, heads.dense, heads.pyramid:
        part.forward = timed(part.forward)
    start = time.perf_counter()
    for path in paths:  # a list would be shared between threads, whose times overlap
        model.predict(path)
    seconds = time.perf_counter() - start
    print(f"{1000 * seconds / len(paths):.0f} ms an image, {1 - sum(inside) / seconds:.1%} outside")


def _labelled_zoom(model: PresetDetector) -> float:
    return model.scale.zooms((10**5, 10**5))[0]


def _mosaics(labels: LabelSet, args: argparse.Namespace) -> Iterator[LabelSet]:
    for side in args.sides:
        with tempfile.TemporaryDirectory() as folder:
            yield write_mosaic(labels, Path(folder) / f"mosaic{args.suffix}", side)


def _sliced(model: PresetDetector, path: Path) -> Detections:
    """The last slice of a row or column is moved back to fit, and boxes are merged once."""
    picture, found = load_image(path), []
    starts = ([*range(0, side - _SLICE, _STEP), side - _SLICE] for side in picture.size)
    for x, y in product(*starts):
        looks = model.boxes_in(picture.crop((x, y, x + _SLICE, y + _SLICE)))
        found.append([Scored(boxes + torch.tensor([x, y] * 2), *rest) for boxes, *rest in looks])
    return model.merged(path, [joined(look) for look in zip(*found, strict=True)])


def main() -> None:
    parts = {part.__name__: part for part in (size, slices, halo, zoom, share)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("model", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--sides", type=int, nargs="+", default=[4000])
    parser.add_argument("--suffix", choices=[".tif", ".jpg", ".png"], default=".tif")
    parser.add_argument("--halos", type=int, nargs="+", default=[0, 32, 64, 128])
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    parts[args.part](sppnet.load(args.model), read_labels(args.labels, purpose="eval"), args)


if __name__ == "__main__":
    main()
