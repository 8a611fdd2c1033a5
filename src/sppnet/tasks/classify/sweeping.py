"""Sliding a classifier over an image of any size."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import torch

from sppnet.data import ImageLike, image_size
from sppnet.errors import InputError
from sppnet.features.tiles import render_tiles, tiles_of
from sppnet.features.views import View
from sppnet.tasks.scanning import Sweep

if TYPE_CHECKING:
    from sppnet.tasks.classify.classifier import Classifier

_CONTEXT = 64  # pixels that a tile has beyond its outermost windows
_MOST_ZOOM = 16


def sweep(model: "Classifier", image: ImageLike, window: float | None, fine: bool) -> Sweep:
    """Windows of that many pixels a side, or of the network's own size, or what fits the image."""
    side, size = model.optics.side, image_size(image)
    if window is not None and not window >= side / _MOST_ZOOM:
        raise InputError(f"window {window:g}: must be at least {side / _MOST_ZOOM:g} pixels")
    view = View.of(size, side / (window or side), 1)
    if min(view.resized) < side:
        view = model.optics.view(size, 1)
    step, multiple = model.dense_grid(fine).stride, int(model.dense_grid(False).stride)
    width, height = (length - (length - side) % multiple for length in view.canvas)
    x, y = (np.arange(0, length - side + 1, step) + side / 2 for length in (width, height))
    tiles = tiles_of(replace(view, canvas=(width, height)), multiple, side // 2 + _CONTEXT)

    @torch.no_grad()
    def blocks() -> Iterator[tuple[int, int, np.ndarray]]:
        for tile, pixels in render_tiles(image, tiles, model.value_range):
            scores = model.activated(model.dense_logits(torch.tensor(pixels)[None], fine))[0]
            # A window belongs to the tile that owns its centre.
            left, right = x.searchsorted(np.add(tile.owned[::2], tile.origin[0]))
            top, bottom = y.searchsorted(np.add(tile.owned[1::2], tile.origin[1]))
            column, row = (round(start / step) for start in tile.origin)
            owned = scores[:, top - row : bottom - row, left - column : right - column]
            yield top, left, owned.cpu().numpy()

    across, down = np.divide(size, view.resized)
    return Sweep(x * across, y * down, (float(side * across), float(side * down)), blocks())
