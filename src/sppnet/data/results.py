"""What a model found in one image."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
from PIL import Image

from sppnet.data.depth import ValueRange
from sppnet.data.drawing import draw_boxes
from sppnet.data.images import ImageLike, load_image


@dataclass(frozen=True, eq=False)
class Detections:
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

    def draw(self) -> Image.Image:
        """The upright image with each box, class and score drawn on it."""
        names = self.labels.tolist()
        return draw_boxes(
            load_image(self.image, value_range=self.value_range),
            self.boxes,
            [f"{name} {score:.2f}" for name, score in zip(names, self.scores, strict=True)],
            [self.classes.index(name) for name in names],
        )


@dataclass(frozen=True, eq=False)
class Classification:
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

    def top(self, count: int) -> "Classification":
        """The `count` likeliest."""
        return replace(self, scores=self.scores[:count], labels=self.labels[:count])

    def draw(self) -> Image.Image:
        """The upright image, captioned with its class or classes."""
        caption = ", ".join(map("{} {:.2f}".format, self.taken, self.scores))
        picture = load_image(self.image, value_range=self.value_range)
        if not caption:
            return picture
        frame = np.array([[0, 0, *picture.size]])
        return draw_boxes(picture, frame, [caption], [self.classes.index(self.labels[0])])

    @property
    def taken(self) -> np.ndarray:
        """The classes that the image is taken to have: the likeliest, or all if multi-label."""
        return self.labels if self.multi_label else self.labels[:1]
