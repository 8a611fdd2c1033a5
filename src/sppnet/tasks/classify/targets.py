"""What a probe should answer for each training image, and which images stand for the rest."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from sppnet.metrics.classification import classes_of
from sppnet.tasks.job import Job

_LEAST_PER_CLASS = 10


@dataclass(frozen=True, eq=False)
class Targets:
    """Copies of a picture count once: left out, each would be told its answer by the others."""

    places: np.ndarray  # of the distinct images
    values: np.ndarray  # (all images, classes): 1, 0, or 0.5 for only difficult objects
    multi_label: bool

    @classmethod
    def of(cls, job: Job) -> "Targets":
        values = np.zeros((len(job.contents), len(job.labels.classes)), np.float32)
        for row, image in zip(values, job.labels.images, strict=True):
            sure, unsure = classes_of(image)
            row[sure], row[unsure] = 1, 0.5
        multi_label = values.shape[1] == 1 or bool(((values == 1).sum(1) != 1).any())
        if not multi_label:
            values = values.round()
        copies = defaultdict(list)
        for place, content in enumerate(job.contents):
            copies[content].append(place)
        for first, *others in copies.values():
            rows = values[[first, *others]]
            values[first] = rows.max(0) if multi_label else rows.mean(0)
        return cls(np.array([same[0] for same in copies.values()]), values, multi_label)

    def sample(self, count: int, seed: int) -> np.ndarray:
        """About `count` images. With many classes it takes fewer classes, not fewer of each."""
        if len(self.places) <= count:
            return self.places
        rng = np.random.default_rng(seed)
        places = rng.permutation(self.places)
        values = self.values[places]
        rarest = np.where(values.any(1), (values / (values.sum(0) + 1)).argmax(1), -1)
        classes = rng.permutation(np.unique(rarest))
        # A class keeps its share of the set, so that probabilities are calibrated for that mix.
        groups = [places[rarest == label] for label in classes]
        taken = [g[: max(_LEAST_PER_CLASS, len(g) * count // len(places))] for g in groups]
        enough = int(np.searchsorted(np.cumsum(list(map(len, taken))), count)) + 1
        return np.concatenate(taken[: max(2, enough)])
