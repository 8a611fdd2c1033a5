"""What a page shows beside the scores, in one form for every task."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

PICTURES = 24  # in a gallery
_PER_IMAGE = 3


class Mistake(NamedTuple):
    image: int  # its place in the labels
    name: str
    cause: str
    label: np.ndarray | None = None  # the labelled box that it concerns
    box: np.ndarray | None = None  # and the model's


class Gallery(NamedTuple):
    total: int
    worst: list[Mistake]


@dataclass(frozen=True)
class Findings:
    kind: Literal["detection", "localisation", "single-label", "multi-label"]
    threshold: float
    curves: dict[str, list[np.ndarray]]  # precisions at RECALLS, for IoU 0.5 and perhaps 0.75
    hits: Counter[str]
    false_alarms: Counter[str]
    confusion: Mapping[str, Mapping[str, int]]  # how often each class was taken for each
    galleries: dict[str, Gallery]
    # Of boxes: the misses and false alarms that are not one class taken for another.
    unseen: Counter[str] = field(default_factory=Counter)
    imagined: Counter[str] = field(default_factory=Counter)
    threshold_was_fitted: bool = False


def worst(mistakes: Sequence[tuple[object, int, int]]) -> list[tuple[int, int]]:
    """From rows of (merit, image, place), the images and places to show, least merit first.

    One bad image doesn't fill the gallery while other images have mistakes too.
    """
    ranked, seen, turns = sorted(mistakes), Counter[int](), []
    for _, image, _ in ranked:
        turns.append(seen[image] // _PER_IMAGE)
        seen[image] += 1
    return [ranked[row][1:] for row in np.sort(np.argsort(turns, kind="stable")[:PICTURES])]


def short_of(value: float) -> str:
    """Rounded down, so that what fell short of a limit never seems to have reached it."""
    return f"{math.floor(value * 100 + 1e-4) / 100:.2f}"
