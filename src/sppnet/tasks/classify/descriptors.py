"""The pooled pyramids of a probe's training images, and the features made from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from tqdm import tqdm

from sppnet.features.cache import MapCache
from sppnet.features.extraction import Shot, extract
from sppnet.features.schemes import SCHEMES, Optics
from sppnet.features.store import MapStore
from sppnet.nets import Backbone
from sppnet.tasks.classify.probe import pyramid, used_maps
from sppnet.tasks.job import Job

_ROWS_AT_ONCE = 64


@dataclass(frozen=True)
class Scaling:
    """Features are `(pooled - mean) * factor`, for each of a level's (bins, channels)."""

    mean: np.ndarray
    factor: np.ndarray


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

    def scaling(self, places: np.ndarray, level: int) -> Scaling:
        """Channels get equal variance, and a row of features a mean square length of 1."""
        origin = self._rows(places[:1], level)[0]  # near the mean, so that squares lose nothing
        sums = [(x.sum(0), np.square(x).sum(0)) for x in self._offsets(places, level, origin)]
        mean, square = np.sum(sums, axis=0) / len(places)
        variance = (square - mean * mean).mean(0).clip(0)
        shares = np.concatenate(
            [
                np.full(channels := self.backbone.levels[place].channels, share / channels)
                for place, share in used_maps(self.backbone).items()
            ]
        )
        # The floor keeps a channel that is all but dead in these images from being amplified.
        factor = np.sqrt(shares / (variance + 0.01 * np.median(variance) + 1e-12)) / level
        return Scaling(origin + mean, factor.astype(np.float32))

    def features(self, places: np.ndarray, level: int, scaling: Scaling) -> np.ndarray:
        rows = self._rows(places, level)
        rows -= scaling.mean
        rows *= scaling.factor
        return rows.reshape(len(places), -1)

    def _offsets(self, places: np.ndarray, level: int, origin: np.ndarray) -> Iterator[np.ndarray]:
        for start in range(0, len(places), _ROWS_AT_ONCE):
            yield self._rows(places[start : start + _ROWS_AT_ONCE], level) - origin

    def _rows(self, places: np.ndarray, level: int) -> np.ndarray:
        """(N, bins, channels)"""
        stored = [self._store[self.optics, place, level][0][0, :, 0].T for place in places.tolist()]
        return torch.stack(stored).float().numpy()
