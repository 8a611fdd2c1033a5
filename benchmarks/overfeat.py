"""OverFeat's localisation on ImageNet and its detection on VOC, from one model.

python benchmarks/overfeat.py DATA MODEL [localize] [detect]

MODEL is trained on DATA/voc2007 if the file is not there.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import sppnet
from sppnet.data import read_labels
from sppnet.metrics import detection_scores
from sppnet.metrics.localization import GUESSES, localization_scores

FIXED_BOX = np.float32([30, 30, 197, 197])


def localize(data: Path, model) -> None:
    truth = model.scorable(read_labels(data / "imagenet-val/squashed.csv", purpose="eval"))
    classifier = model.using(task="classify")
    found = {"one scale": [], "four scales": [], "four scales, a fixed box": []}
    unnamed = 0
    for image in truth.images:
        looks = model.looks(image.path)
        one, four = (model.answer(image.path, some) for some in (looks[:1], looks))
        named = classifier.answer(image.path, looks).top(GUESSES)
        unnamed += truth.classes[image.labels[0]] not in named.labels
        boxes = np.tile(FIXED_BOX, (GUESSES, 1))
        fixed = replace(four, boxes=boxes, scores=named.scores, labels=named.labels)
        for results, answer in zip(found.values(), (one, four, fixed), strict=True):
            results.append(answer)
    for name, results in found.items():
        scores = localization_scores(truth, results)
        print(f"| {name} | {scores.top1_error:.1%} | {scores.top5_error:.1%} |")
    print(f"top-5 error of the classes alone: {unnamed / len(truth.images):.1%}", flush=True)


def detect(data: Path, model) -> None:
    truth, detector = read_labels(data / "voc2007", purpose="eval"), model.using(task="detect")
    votes = [detector.boxes_in(image.path) for image in truth.images]
    for merge in "nms", "accumulate":
        used, pairs = detector.using(merge=merge), zip(truth.images, votes, strict=True)
        results = [used.merged(image.path, own) for image, own in pairs]
        voc, coco = (detection_scores(truth, results, metric) for metric in ("voc07", "coco"))
        print(f"| {merge} | {100 * voc.ap50:.1f} | {100 * coco.ap:.1f} |", flush=True)


if __name__ == "__main__":
    data, path = map(Path, sys.argv[1:3])
    if not path.exists():
        sppnet.train(data / "voc2007", task="localize", classes="backbone").save(path)
    parts, model = {"localize": localize, "detect": detect}, sppnet.load(path)
    for part in sys.argv[3:] or parts:
        parts[part](data, model)
