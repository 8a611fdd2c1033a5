"""The dense head's score at every cell of an image."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from sppnet.data import ImageLike, image_size
from sppnet.features.views import View
from sppnet.tasks.scanning import Sweep

if TYPE_CHECKING:
    from sppnet.tasks.detect.model import PresetDetector


def sweep(model: "PresetDetector", image: ImageLike, zoom: float) -> Sweep:
    """A cell's window is given as the size of a usual object."""
    size, grid = image_size(image), model.heads.layout.grid
    view = View.of(size, zoom, model.backbone.multiple, place=(0, 0))
    pixel = np.divide(size, view.resized)
    x, y = (
        grid.to_pixels(np.arange(math.ceil(length / grid.stride)) + 0.5) * per
        for length, per in zip(view.resized, pixel, strict=True)
    )

    def blocks() -> Iterator[tuple[int, int, np.ndarray]]:
        for tile, maps in model.maps_of(image, model.tiles(view)):
            rows, columns = tile.owned_cells(grid.stride)
            scores = model.heads.cell_scores(model.patch(tile, maps))[rows, columns]
            left, top = (round(start / grid.stride) for start in tile.origin)
            row, column = top + rows.start, left + columns.start
            on_image = scores[: len(y) - row, : len(x) - column]
            yield row, column, on_image.permute(2, 0, 1).cpu().numpy()

    width, height = pixel * grid.stride * float(model.heads.dense.typical_size)
    return Sweep(x, y, (float(width), float(height)), blocks())
