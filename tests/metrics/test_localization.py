from pathlib import Path

import numpy as np
import pytest

from sppnet.cli.tables import table
from sppnet.data import Detections, LabelledImage, LabelSet
from sppnet.metrics.localization import localization_scores

CLASSES = "cat", "dog", "fox"
LEFT, RIGHT, ELSEWHERE = (0, 0, 10, 10), (20, 0, 30, 10), (50, 50, 60, 60)


def image(*objects, ignored=()):
    boxes = np.array([box for _, box in objects], np.float32).reshape(-1, 4)
    labels = np.array([CLASSES.index(name) for name, _ in objects], int)
    flags = np.isin(np.arange(len(objects)), ignored)
    return LabelledImage(Path("a.jpg"), 99, 99, boxes, labels, flags, flags & False, 0)


def guessed(*guesses):
    boxes = np.array([box for _, box in guesses], np.float32).reshape(-1, 4)
    names = np.array([name for name, _ in guesses], str)
    return Detections(boxes, np.linspace(0.9, 0.1, len(guesses)), names, CLASSES, 99, 99, "")


def scored(*pairs, **more):
    images, results = zip(*pairs, strict=True)
    return localization_scores(LabelSet(images, CLASSES, (0, 1, 2), "", Path(), **more), results)


@pytest.mark.parametrize(
    ("guesses", "errors"),
    [
        ([("cat", LEFT)], (0, 0)),
        ([("cat", RIGHT)], (0, 0)),  # any one object will do
        ([("cat", (0, 0, 10, 20))], (0, 0)),  # an IoU of exactly a half
        ([("cat", (0, 0, 10, 20.1))], (1, 1)),
        ([("dog", LEFT), ("cat", ELSEWHERE)], (1, 1)),
        ([("cat", ELSEWHERE)] * 4 + [("cat", LEFT)], (1, 0)),
        ([("cat", ELSEWHERE)] * 5 + [("cat", LEFT)], (1, 1)),
        ([], (1, 1)),
    ],
)
def test_a_guess_needs_the_class_and_the_place(guesses, errors):
    scores = scored((image(("cat", LEFT), ("cat", RIGHT)), guessed(*guesses)))
    assert (scores.top1_error, scores.top5_error) == errors
    assert not scores.notes


def test_several_classes_empty_images_difficult_objects_and_lost_ones():
    scores = scored(
        (image(("cat", LEFT), ("dog", RIGHT)), guessed(("dog", RIGHT), ("cat", LEFT))),
        (image(("cat", LEFT), ("fox", RIGHT), ignored=[1]), guessed(("cat", LEFT))),
        (image(), guessed(("fox", LEFT))),
        lost={"dog": 1},
    )
    assert table(scores).splitlines() == [
        "top1 error  top5 error   images  class",
        "     0.500       0.000        2  cat",
        "     0.500       0.500        2  dog",
        "     0.500       0.250        4  (all classes)",
    ]
    assert "several classes (1)" in scores.notes[0]
