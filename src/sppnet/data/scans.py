"""The scores of a grid of windows over one image."""

import os
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from sppnet.data.depth import ValueRange
from sppnet.data.drawing import FontFile, draw_boxes, fitted
from sppnet.data.heat import heat_map
from sppnet.data.images import ImageLike, load_image
from sppnet.errors import InputError
from sppnet.files import replacing

_SAVED = "scores", "x", "y", "window", "classes"
_DRAWN_SIDES = 512, 2048  # the least and the most, of the longer side


@dataclass(frozen=True, eq=False)
class Scan:
    scores: np.ndarray = field(repr=False)  # (classes, rows, columns), from 0 to 1
    x: np.ndarray = field(repr=False)  # the centres of the columns and rows, in upright pixels
    y: np.ndarray = field(repr=False)
    window: tuple[float, float]  # the width and height of each window
    classes: tuple[str, ...] = field(repr=False)
    width: int
    height: int
    image: ImageLike = field(repr=False)
    value_range: ValueRange | None = field(default=None, repr=False)

    def strongest(self) -> list[str]:
        """The classes, starting with the one that scores high in the most windows."""
        strengths = [-np.square(scores).sum() for scores in self.scores]
        return [self.classes[place] for place in np.argsort(strengths, kind="stable")]

    def best(self, name: str) -> tuple[float, np.ndarray]:
        """The score and the box of a class's best window."""
        scores = self.scores[self.classes.index(name)]
        row, column = np.unravel_index(scores.argmax(), scores.shape)
        centre, half = np.array([self.x[column], self.y[row]]), np.divide(self.window, 2)
        return float(scores[row, column]), np.concatenate([centre - half, centre + half])

    def draw(self, name: str | None = None, font: FontFile = None) -> Image.Image:
        """A class's scores as a heat map, with its best window. By default, the strongest class."""
        name = self.strongest()[0] if name is None else name
        original = self.width, self.height
        size = fitted(original, int(np.clip(max(original), *_DRAWN_SIDES)))
        picture = load_image(self.image, size=size, value_range=self.value_range)
        zoom, place = np.divide(size, original), self.classes.index(name)
        picture = heat_map(picture, self.scores[place], self.x * zoom[0], self.y * zoom[1])
        score, box = self.best(name)
        boxes, captions = box[None] * np.tile(zoom, 2), [f"{name} {score:.2f}"]
        return draw_boxes(picture, boxes, captions, [place], font=font)

    def _repr_png_(self) -> bytes | None:
        """How a notebook shows it."""
        return self.draw()._repr_png_()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `scores`, `x`, `y`, `window` and `classes` as one of NumPy's .npz files."""
        with replacing(path) as scratch, scratch.open("wb") as file:
            np.savez(file, **{name: getattr(self, name) for name in _SAVED})


def check_array(path: Path) -> None:
    """Refuse to replace any file but an earlier scan."""
    if zipfile.is_zipfile(path):
        with np.load(path) as arrays:
            if tuple(arrays) == _SAVED:
                return
    if path.exists():
        raise InputError(f"{path}: exists, and may be your data; remove it or give another name")
