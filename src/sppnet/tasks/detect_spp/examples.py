"""Training examples: an image's windows, how they overlap its objects, and its maps."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from sppnet.data import LabelledImage
from sppnet.features.store import MapStore
from sppnet.features.views import View
from sppnet.learn.box_regression import moves
from sppnet.metrics.matching import overlaps_with
from sppnet.tasks.detect_spp.windows import Windows

POSITIVE = 0.5  # IoU with an object, from which a window is tuned and regressed toward it
NEGATIVE = 0.3  # IoU with a class's objects, up to which a window is a negative for its SVM
_NEAR = 0.1  # IoU with an object, from which a window is background that is worth tuning on
_FAR_WEIGHT = 0.1


@dataclass(frozen=True, eq=False)
class Example:
    image: LabelledImage
    content: str
    proposals: np.ndarray
    windows: Windows  # of the objects that count, and then of the proposals
    store: MapStore

    @property
    def maps(self) -> Mapping[View, Tensor]:
        return _Stored(self)

    @property
    def objects(self) -> tuple[np.ndarray, np.ndarray]:
        """The window and class of each object that counts, in the order of the windows."""
        labels = self.image.labels[~self.image.ignored]
        rows = self.windows.of_box[: len(labels)]
        return np.sort(rows), labels[rows.argsort()]

    def overlaps(self) -> np.ndarray:
        return overlaps_with(self.windows.boxes.numpy(), self.image)

    def negatives(self, classes: int) -> Tensor:
        """(windows, classes) whether a window is clear of that class, difficult objects and all."""
        clear = np.ones((len(self.windows), classes), bool)
        rows, objects = np.nonzero(self.overlaps() > NEGATIVE)
        clear[rows, self.image.labels[objects]] = False
        return torch.from_numpy(clear)

    @cached_property
    def roles(self) -> "Roles":
        overlaps, ignored = self.overlaps(), self.image.ignored
        counted = np.column_stack([overlaps * ~ignored, np.zeros(len(overlaps))])
        best, owners = counted.max(1), counted.argmax(1)
        positives = np.flatnonzero(best >= POSITIVE)
        background = np.flatnonzero((best < POSITIVE) & ~(overlaps[:, ignored] > NEGATIVE).any(1))
        weights = np.where(best[background] >= _NEAR, 1, _FAR_WEIGHT)
        objects = torch.from_numpy(self.image.boxes[owners[positives]])
        # From a window's cells, which are all that its features can tell of.
        wanted = moves(self.windows.frames[positives], objects)
        return Roles(positives, owners[positives], wanted, background, weights)


@dataclass(frozen=True, eq=False)
class Roles:
    """What an image's windows are to the fc layers and the regression."""

    positives: np.ndarray
    owners: np.ndarray  # the object of each positive
    moves: Tensor  # and the move onto it
    background: np.ndarray
    background_weights: np.ndarray

    @property
    def positive_weights(self) -> np.ndarray:
        """Each object's add up to 1, although a large one has far more windows."""
        return 1 / np.bincount(self.owners)[self.owners]


@dataclass(frozen=True)
class _Stored(Mapping[View, Tensor]):
    """Reads only the scales that are asked for."""

    example: Example

    def __getitem__(self, view: View) -> Tensor:
        return self.example.store[self.example.content, view][0]

    def __iter__(self) -> Iterator[View]:
        return iter(self.example.windows.views)

    def __len__(self) -> int:
        return len(self.example.windows.views)
