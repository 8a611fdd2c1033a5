"""The pooled pyramids of a probe's training images, and the features made from them."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from sppnet.features.cache import MapCache
from sppnet.features.extraction import Shot, extract
from sppnet.features.schemes import SCHEMES, Optics
from sppnet.features.store import MapStore
from sppnet.learn.linear import unit_bins
from sppnet.nets import Backbone
from sppnet.tasks.classify.probe import pyramid, widths
from sppnet.tasks.job import Job

_ROWS_AT_ONCE = 64  # stay in the processor's cache

Moments = tuple[Tensor, Tensor]  # the (bins, C) mean and spread of one level


class Descriptors:
    """The pyramids of a job's images at one size. Each image meets the backbone only once."""

    def __init__(
        self, job: Job, backbone: Backbone, optics: Optics, views: str, store: MapStore
    ) -> None:
        self.job, self.backbone, self.optics, self.views = job, backbone, optics, views
        self._store = store
        self._cache = MapCache() if job.cache else None
        self._pooled: set[int] = set()

    def pool(self, places: np.ndarray, levels: Sequence[int]) -> None:
        """Keep these levels of those images that haven't been pooled yet."""
        shots: dict[Shot, int] = {}
        for place in set(places.tolist()) - self._pooled:
            image = self.job.labels.images[place]
            (sight,) = SCHEMES[self.views](self.optics, (image.width, image.height))
            shots[Shot(image.path, self.job.contents[place], sight.view)] = place
        found = extract(list(shots), self.backbone, self.job.value_range, self._cache)
        title, quiet = f"Feature maps at {self.optics.side}", not self.job.progress
        for shot, maps in tqdm(found, title, len(shots), unit="image", leave=False, disable=quiet):
            whole = torch.tensor([[0.0, 0, *shot.view.canvas]])
            pooled = pyramid(self.backbone, maps, whole, torch.zeros(1, dtype=torch.long), levels)
            for level, bins in zip(levels, pooled.split([n * n for n in levels], 1), strict=True):
                self._store[self.optics, shots[shot], level] = [bins[:, None].permute(0, 3, 1, 2)]
        self._pooled.update(shots.values())

    def moments(self, places: np.ndarray, level: int) -> Moments:
        mean = torch.stack([rows.sum(0) for rows in self._rows(places, level)]).sum(0) / len(places)
        squares = [(rows - mean).square().mean(1).sum(0) for rows in self._rows(places, level)]
        variance = torch.stack(squares).sum(0) / len(places)
        # The floor keeps a channel that is all but dead in these images from being amplified.
        return mean, (variance + 0.01 * variance.median() + 1e-12).sqrt().expand_as(mean)

    def features(self, places: np.ndarray, level: int, moments: Moments) -> np.ndarray:
        """A row for each image, as the head will see it."""
        maps = widths(self.backbone)
        return torch.cat([unit_bins(x, *moments, maps) for x in self._rows(places, level)]).numpy()

    def length(self, level: int) -> float:
        """Of a row of `features`."""
        return level * len(widths(self.backbone)) ** 0.5

    def _rows(self, places: np.ndarray, level: int) -> Iterator[Tensor]:
        """(N, bins, C), a few images at a time."""
        for start in range(0, len(places), _ROWS_AT_ONCE):
            some = places[start : start + _ROWS_AT_ONCE].tolist()
            stored = [self._store[self.optics, place, level][0][0, :, 0].T for place in some]
            yield torch.stack(stored).float()
