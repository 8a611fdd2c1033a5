"""The images of each training step, as a function of the seed and the step's number alone.

So a run can go on from any step, and its steps are the same however many processes share them.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from sppnet.features.augmentation import Augmentation
from sppnet.features.pictures import Pictures
from sppnet.learn.team import Team
from sppnet.tasks.classify.course import Course

_PIXELS_PER_CPU_PASS = 16 * 231**2  # bounds the memory; more is no quicker
_SHAPES_A_STEP = 4


@dataclass(frozen=True, eq=False)
class Piece:
    """Images of one shape, for one pass of the network."""

    places: np.ndarray
    pixels: Tensor  # (N, H, W, 3) bytes
    weight: float  # of each image, such that the mean over processes gives the mean over images
    seed: int  # for dropout


@dataclass(frozen=True, eq=False)
class Feed:
    course: Course
    pictures: Pictures
    augmentation: Augmentation
    learnt: np.ndarray  # places in `pictures`
    team: Team
    threads: Executor

    @property
    def steps_an_epoch(self) -> int:
        return math.ceil(len(self.learnt) / self.course.batch)

    def steps(self, first: int) -> Iterator[Iterator[Piece]]:
        """This process's pieces of each step. Threads prepare the next while one is learnt."""
        for current, _ in pairwise(chain(self._ordered(first), [iter(())])):
            yield current

    def plain(self, places: np.ndarray, team: Team) -> Iterator[Piece]:
        """With nothing random, for judging the network."""
        return self._pieces(places, team, lambda p: self.augmentation.plain(self.pictures[p]), 0)

    def _ordered(self, first: int) -> Iterator[Iterator[Piece]]:
        course, (start, skipped) = self.course, divmod(first, self.steps_an_epoch)
        for epoch in range(start, course.epochs):

            def changed(place: int, epoch: int = epoch) -> Image.Image:
                rng = np.random.default_rng([course.seed, epoch, 2, place])
                return self.augmentation(self.pictures[place], course.size(epoch), rng)

            rng = np.random.default_rng([course.seed, epoch])
            # Shape often goes with class, so a step takes short runs of several shapes.
            longest = max(1, course.batch // _SHAPES_A_STEP)
            runs = self._alike(rng.permutation(self.learnt), lambda _, longest=longest: longest)
            order = np.concatenate([runs[place] for place in rng.permutation(len(runs))])
            seeds = rng.integers(2**31, size=self.steps_an_epoch).tolist()
            steps = list(zip(np.array_split(order, self.steps_an_epoch), seeds, strict=True))
            for places, seed in steps[skipped if epoch == start else 0 :]:
                yield self._pieces(places, self.team, changed, seed)

    def _pieces(
        self, places: np.ndarray, team: Team, draw: Callable[[int], Image.Image], seed: int
    ) -> Iterator[Piece]:
        def most(area: int) -> int:
            share = math.ceil(len(places) / team.size)
            fitting = max(1, _PIXELS_PER_CPU_PASS // area)
            return min(share, fitting if team.device.type == "cpu" else self.course.batch)

        own = list(enumerate(self._alike(places, most), seed))[team.rank :: team.size]
        drawn = [self.threads.map(lambda p: np.asarray(draw(p)), part.tolist()) for _, part in own]
        return (
            Piece(part, torch.from_numpy(np.stack(list(pixels))), team.size / len(places), number)
            for (number, part), pixels in zip(own, drawn, strict=True)
        )

    def _alike(self, places: Iterable[int], most: Callable[..., int]) -> list[np.ndarray]:
        """Groups of one shape, each of up to `most(area)`. Padding would alter the maps."""
        side, by_shape = self.augmentation.side, defaultdict(list)
        for place in places:
            by_shape[(side, side) if side else self.pictures.sizes[place]].append(place)
        return [
            part
            for (width, height), group in by_shape.items()
            for part in np.array_split(group, math.ceil(len(group) / most(width * height)))
        ]
