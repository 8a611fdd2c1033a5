"""What a model found in one image."""

import io
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from PIL import Image

from sppnet.data.depth import ValueRange
from sppnet.data.drawing import FontFile, draw_image
from sppnet.data.images import ImageLike

_Marks = tuple[np.ndarray, list[str], list[int]]  # boxes, their captions and their classes
_NOTEBOOK_SIDE = 800


class _Drawable(ABC):
    width: int
    height: int
    image: ImageLike
    value_range: ValueRange | None

    def draw(self, font: FontFile = None, *, side: int | None = None) -> Image.Image:
        """The upright image with the classes and scores, and any boxes, drawn on it.

        `font` is a font file, for names in other scripts. `side` resizes the image first, to
        that many pixels along its longer side.
        """
        size, marks = (self.width, self.height), self._marks()
        return draw_image(
            self.image, size, *marks, side=side, value_range=self.value_range, font=font
        )

    def _repr_png_(self) -> bytes:
        """How a notebook shows it."""
        side = min(max(self.width, self.height), _NOTEBOOK_SIDE)
        self.draw(side=side).save(file := io.BytesIO(), "PNG")
        return file.getvalue()

    @abstractmethod
    def _marks(self) -> _Marks: ...


@dataclass(frozen=True, eq=False)
class Detections(_Drawable):
    """The objects found in one image, best first."""

    boxes: np.ndarray  # (K, 4) float32, half-open x0, y0, x1, y1 in upright pixels
    scores: np.ndarray  # (K,) from 0 to 1
    labels: np.ndarray  # (K,) class names
    classes: tuple[str, ...]  # every class that the model knows
    width: int
    height: int
    image: ImageLike = field(repr=False)
    value_range: ValueRange | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.scores)

    def counts(self) -> dict[str, int]:
        """How many objects of each of the model's classes were found, zeros included."""
        return dict.fromkeys(self.classes, 0) | Counter(self.labels.tolist())

    def above(self, threshold: float) -> "Detections":
        """Those that score at least `threshold`."""
        keep = self.scores >= threshold
        return replace(
            self, boxes=self.boxes[keep], scores=self.scores[keep], labels=self.labels[keep]
        )

    def to_numpy(self) -> np.ndarray:
        """(K, 6) float32 rows of x0, y0, x1, y1, the score, and the class's place in `classes`."""
        return np.column_stack([self.boxes, self.scores, self._places()]).astype(np.float32)

    def to_supervision(self) -> Any:
        """As the `Detections` of the supervision package, which must be installed."""
        import supervision

        return supervision.Detections(
            xyxy=self.boxes.astype(np.float32),
            confidence=self.scores.astype(np.float32),
            class_id=self._places(),
            data={"class_name": self.labels.astype(str)},
        )

    def _places(self) -> np.ndarray:
        places = {name: place for place, name in enumerate(self.classes)}
        return np.array([places[name] for name in self.labels.tolist()], np.int64)

    def _marks(self) -> _Marks:
        captions = list(map("{} {:.2f}".format, self.labels, self.scores))
        return self.boxes, captions, self._places().tolist()


@dataclass(frozen=True, eq=False)
class Classification(_Drawable):
    """The classes of one image, likeliest first."""

    scores: np.ndarray  # (K,) probabilities
    labels: np.ndarray  # (K,) class names
    classes: tuple[str, ...] = field(repr=False)  # every class that the model knows
    multi_label: bool  # whether an image may have any number of classes, not exactly one
    width: int
    height: int
    image: ImageLike = field(repr=False)
    value_range: ValueRange | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.scores)

    def counts(self) -> dict[str, int]:
        """1 for each class that the image is taken to have, and 0 for the others."""
        return dict.fromkeys(self.classes, 0) | dict.fromkeys(self.taken.tolist(), 1)

    def above(self, threshold: float) -> "Classification":
        """Those that score at least `threshold`."""
        keep = self.scores >= threshold
        return replace(self, scores=self.scores[keep], labels=self.labels[keep])

    def to_numpy(self) -> np.ndarray:
        """The score of each of `classes`, with 0 for those that are not listed."""
        scores = dict(zip(self.labels.tolist(), self.scores.tolist(), strict=True))
        return np.array([scores.get(name, 0) for name in self.classes], np.float32)

    def top(self, count: int) -> "Classification":
        """The `count` likeliest."""
        return replace(self, scores=self.scores[:count], labels=self.labels[:count])

    def _marks(self) -> _Marks:
        if not len(self):
            return np.zeros((0, 4)), [], []
        caption = ", ".join(map("{} {:.2f}".format, self.taken, self.scores))
        frame = np.array([[0, 0, self.width, self.height]])
        return frame, [caption], [self.classes.index(self.labels[0])]

    @property
    def taken(self) -> np.ndarray:
        """The classes that the image is taken to have: the likeliest, or all if multi-label."""
        return self.labels if self.multi_label else self.labels[:1]
