"""Batches of pooled windows, a quarter of them on objects."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sppnet.tasks.detect_spp.examples import Example
from sppnet.tasks.detect_spp.model import SppDetector

_IMAGES = 32
_POSITIVES, _BACKGROUND = 4, 12  # from each of them


class Batch(NamedTuple):
    pooled: Tensor  # (N, bins, C)
    labels: Tensor  # (N,) background follows the last class
    moves: Tensor  # (N, 4) onto the object; zero for background


def batches(
    model: SppDetector, examples: Sequence[Example], rng: np.random.Generator
) -> Iterator[Batch]:
    objects = np.array([len(np.unique(example.roles.owners)) for example in examples])
    empty = np.array([len(one.roles.background) > 0 for one in examples]) & (objects == 0)
    while True:
        on = _draw(rng, np.sqrt(objects), _IMAGES)
        # Background comes from the same images, and from those with no objects in their turn.
        off = np.append(_draw(rng, empty, rng.binomial(_IMAGES, empty.mean())), on)[:_IMAGES]
        parts = [
            _part(model, examples[place], (on == place).sum(), (off == place).sum(), rng)
            for place in np.union1d(on, off)
        ]
        columns = map(torch.cat, zip(*parts, strict=True))
        yield Batch(*(column.to(model.backbone.device) for column in columns))


def _part(
    model: SppDetector, example: Example, on: int, off: int, rng: np.random.Generator
) -> Batch:
    roles = example.roles
    positives = _draw(rng, roles.positive_weights, on * _POSITIVES)
    background = roles.background[_draw(rng, roles.background_weights, off * _BACKGROUND)]
    rows = np.append(roles.positives[positives], background)
    labels, moves = np.full(len(rows), len(model.classes)), torch.zeros(len(rows), 4)
    labels[: len(positives)] = example.image.labels[roles.owners[positives]]
    moves[: len(positives)] = roles.moves[positives]
    order = rows.argsort()
    pooled = model.pooled(example.windows, example.maps, rows[order])
    return Batch(pooled, torch.from_numpy(labels[order]), moves[order])


def _draw(rng: np.random.Generator, weights: np.ndarray, count: int) -> np.ndarray:
    """Places, with replacement; none if nothing has weight."""
    totals = weights.cumsum()
    if not weights.any():
        return np.zeros(0, int)
    return totals.searchsorted(rng.random(count) * totals[-1], side="right")
