"""The score of every window of an image.

A model that can scan overrides `Model.sweep`, to return a `Sweep`. `Model.scan` does the rest.
"""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sppnet.data.wording import some
from sppnet.errors import InputError
from sppnet.features.cache import cache_folder

_MOST_IN_MEMORY = 2**26  # scores


@dataclass(frozen=True, eq=False)
class Sweep:
    """A grid of windows, whose scores come a tile at a time."""

    x: np.ndarray  # the centres of its columns and rows, in the image's pixels
    y: np.ndarray
    window: tuple[float, float]  # the width and height of each, in those pixels
    # The first row and column of each block, and its (classes, rows, columns) scores from 0 to 1.
    blocks: Iterator[tuple[int, int, np.ndarray]]


def places_of(wanted: Sequence[str], classes: Sequence[str]) -> list[int]:
    places = {name: place for place, name in enumerate(classes)}
    if unknown := [name for name in wanted if name not in places]:
        close = [name for name in classes if unknown[0].lower() in name.lower()]
        raise InputError(f"class {unknown[0]!r}: the model has {some(close or classes, 8)}")
    return [places[name] for name in wanted]


def gathered(sweep: Sweep, places: Sequence[int]) -> np.ndarray:
    """The (classes, rows, columns) scores of these classes; in a nameless file if they are many."""
    shape = len(places), len(sweep.y), len(sweep.x)
    if np.prod(shape) <= _MOST_IN_MEMORY:
        scores = np.empty(shape, np.float32)
    else:
        cache_folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=cache_folder()) as file:
            scores = np.memmap(file, np.float32, "w+", shape=shape)
    for row, column, block in sweep.blocks:
        scores[:, row : row + block.shape[1], column : column + block.shape[2]] = block[places]
    return scores
