"""What an end-to-end run does, once its options are checked and its defaults filled in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sppnet.errors import InputError
from sppnet.learn.descent import Descent
from sppnet.tasks.settings import whole_numbers

_SMALLEST = 180 / 224  # of the random sizes, over the largest
_PAPERS_BATCH, _LEAST_BATCH, _STEPS_AN_EPOCH = 128, 8, 28
_TUNING_EPOCHS, _TUNING_STEPS, _SCRATCH_STEPS = 10, 60, 400
_ADAM_RATE, _ADAM_DECAY = 0.002, 0.05

Sizes = tuple[int, ...] | str


@dataclass(frozen=True)
class Paper:
    name: str
    network: str
    levels: tuple[int, ...] | None
    views: str
    epochs: int
    descent: Descent
    full_batch: int  # the least that takes the whole of its rate


_HALVINGS = tuple(epoch / 90 for epoch in (30, 50, 60, 70, 80))
_SPP_DESCENT = Descent(0.01, 0.9, 5e-4, 0.1, (0.75, 0.9), on_plateaus=True)
_OVERFEAT_DESCENT = Descent(0.05, 0.6, 1e-5, 0.5, _HALVINGS)
SPP = Paper("spp", "zf5", (6, 3, 2, 1), "whole", 70, _SPP_DESCENT, 128)
OVERFEAT = Paper("overfeat", "overfeat-fast", None, "dense", 90, _OVERFEAT_DESCENT, 32)


@dataclass(frozen=True)
class Course:
    sizes: Sizes
    side: int  # of a crop, before it is resized
    epochs: int
    batch: int
    flip: bool
    seed: int

    def size(self, epoch: int) -> int | None:
        """The side of that epoch's squares, or None for whole images."""
        if self.sizes == "random":
            rng = np.random.default_rng([self.seed, epoch, 1])
            return int(rng.integers(round(_SMALLEST * self.side), self.side, endpoint=True))
        return None if isinstance(self.sizes, str) else self.sizes[epoch % len(self.sizes)]

    def __str__(self) -> str:
        sizes = self.sizes if isinstance(self.sizes, str) else ",".join(map(str, self.sizes))
        return f"sizes {sizes}, epochs {self.epochs}, batch {self.batch}"


def checked_sizes(sizes: Any, own: int) -> tuple[Sizes, int]:
    """The sizes, and the side of a crop."""
    if not isinstance(sizes, str):
        numbers = whole_numbers("sizes", own if sizes is None else sizes, 64, 1024)
        return numbers, max(numbers)
    if sizes not in ("random", "whole"):
        raise InputError(f"sizes {sizes}: must be numbers, random or whole")
    return sizes, own


def checked_levels(levels: Sequence[int] | str) -> tuple[int, ...] | None:
    return None if levels == "none" else whole_numbers("levels", levels, 1, 16)


def checked_length(
    paper: Paper, trained: bool, images: int, epochs: int | None, batch: int | None
) -> tuple[int, int]:
    """The epochs and the batch. A small set gets more and smaller ones, to have enough steps."""
    if batch is None:
        batch = min(max(images // _STEPS_AN_EPOCH // 8 * 8, _LEAST_BATCH), _PAPERS_BATCH)
    (batch,) = whole_numbers("batch", batch, 1, 2**16)
    if epochs is None:
        usual, steps = _TUNING_EPOCHS, _TUNING_STEPS
        if not trained:
            usual, steps = paper.epochs, _SCRATCH_STEPS
        epochs = max(usual, math.ceil(steps / math.ceil(images / batch)))
    return whole_numbers("epochs", epochs, 1, 10**6)[0], batch


def checked_descent(
    paper: Paper, trained: bool, adaptive: bool, batch: int, rate: float | None
) -> Descent:
    """The paper's schedule, with AdamW in place of its SGD if `adaptive`."""
    descent, full_batch = replace(paper.descent, judged=[]), paper.full_batch
    if adaptive:
        usual, full_batch = _ADAM_RATE / (10 if trained else 1), _PAPERS_BATCH
        descent = replace(descent, rate=usual, decay=_ADAM_DECAY, adaptive=True)
    if rate is None:
        rate = descent.rate * math.sqrt(min(1, batch / full_batch))
    if not 0 < rate < math.inf:
        raise InputError(f"rate {rate}: must be above 0")
    return replace(descent, rate=rate)
