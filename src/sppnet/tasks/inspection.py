"""Looking inside a network: a layer's maps, and what excites its filters."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from sppnet.data import ImageLike, image_size
from sppnet.data.heat import heat_map
from sppnet.data.sheets import contact_sheet
from sppnet.errors import InputError
from sppnet.features.extraction import render
from sppnet.features.views import View
from sppnet.nets.layers import Layers
from sppnet.tasks.model import Model

Seen = Callable[[int], tuple[Image.Image, Tensor]]  # the picture and maps of the nth image

_MOST_PIXELS = 25_000_000
_PATCHES = 6  # for each filter
_PATCH_CELLS = 5  # across a patch: the middle of a receptive field, which counts for most
_FILTERS = 6
_INSPECTED_SIDE = 384  # of a square with the area that an image is given


@dataclass(frozen=True, eq=False)
class FeatureMaps:
    values: np.ndarray  # (C, rows, columns) float32
    x: np.ndarray  # the centres of the columns and rows, in the image's pixels
    y: np.ndarray


class Inspector:
    """The layers of a model's network, by the names in `layers.named`."""

    def __init__(self, model: Model[Any]) -> None:
        if not (backbone := getattr(model, "backbone", None)):
            raise InputError("combined models have several networks; inspect one of them")
        self.layers = Layers(getattr(backbone, "whole", backbone))
        self._value_range = model.value_range

    def maps(
        self, image: ImageLike, layer: str | None = None, size: int | None = None
    ) -> FeatureMaps:
        """One layer's maps, the trunk's last by default. `size` sets the image's short side."""
        original = image_size(image)
        view = self._view(original, size / min(original) if size else 1)
        if view.canvas[0] * view.canvas[1] > _MOST_PIXELS:
            raise InputError(f"{image}: over {_MOST_PIXELS:,} pixels; give a smaller size")
        values = self._seen(image, view, layer)[1].numpy()
        x, y = (
            self._centres(layer, cells) * was / now
            for cells, was, now in zip(values.shape[:0:-1], original, view.resized, strict=True)
        )
        return FeatureMaps(np.ascontiguousarray(values), x, y)

    def sheet(
        self, images: Iterable[ImageLike], layer: str | None = None, filters: Sequence[int] = ()
    ) -> Image.Image:
        """A row for each filter: its map where it is most excited, then its strongest patches.

        Without `filters`, it takes those whose peaks stand furthest above their usual values.
        """
        channels = self.layers[layer].channels
        if any(not 0 <= number < channels for number in filters):
            raise InputError(f"filters: this layer's are numbered from 0 to {channels - 1}")
        seen: list[ImageLike] = []
        peaks, typical = torch.empty(3, channels, 0), torch.zeros(channels)
        for image in images:
            maps = self._inspected(image, layer)[1]
            peaks = _strongest(torch.cat([peaks, _peaks(maps, len(seen))], 2))
            typical += maps.abs().mean((1, 2))
            seen.append(image)
        standing = peaks[0].nan_to_num(neginf=0).mean(1) / (typical + typical.mean() + 1e-12)
        cells: list[tuple[Image.Image, str]] = []
        again = lru_cache(_PATCHES * _FILTERS)(lambda place: self._inspected(seen[place], layer))
        for number in filters or _varied(standing, peaks):
            cells += self._row(again, layer, number, peaks[:, number].T.tolist())
        pictures, captions = zip(*cells, strict=True)
        return contact_sheet(pictures, captions, columns=1 + _PATCHES, side=192)

    def _row(
        self, seen: Seen, layer: str | None, number: int, peaks: list[list[float]]
    ) -> list[tuple[Image.Image, str]]:
        peaks = [peak for peak in peaks if peak[0] > -np.inf]
        picture, maps = seen(int(peaks[0][1]))
        heat = (maps[number] - maps[number].median()).clamp_min(0).numpy()
        centres = [self._centres(layer, cells) for cells in heat.shape[::-1]]
        row = [(heat_map(picture, heat / (heat.max() or 1), *centres), f"filter {number}")]
        reach = _PATCH_CELLS * self.layers[layer].grid.stride / 2
        for value, place, cell in peaks:
            picture, maps = seen(int(place))
            y, x = self.layers[layer].grid.to_pixels(np.add(divmod(cell, maps.shape[2]), 0.5))
            row.append((picture.crop((x - reach, y - reach, x + reach, y + reach)), f"{value:.3g}"))
        return row + [(Image.new("RGB", (1, 1), "white"), "")] * (1 + _PATCHES - len(row))

    def _inspected(self, image: ImageLike, layer: str | None) -> tuple[Image.Image, Tensor]:
        width, height = image_size(image)
        view = self._view((width, height), _INSPECTED_SIDE / (width * height) ** 0.5)
        pixels, maps = self._seen(image, view, layer)
        return Image.fromarray(pixels), maps

    def _view(self, size: tuple[int, int], zoom: float) -> View:
        """With a margin at the right and bottom, if the network needs more pixels."""
        view = View.of(size, zoom, self.layers.multiple, place=(0, 0))
        width, height = (max(side, self.layers.side) for side in view.canvas)
        return View(size, view.resized, 0, (0, 0), (width, height))

    def _seen(self, image: ImageLike, view: View, layer: str | None) -> tuple[np.ndarray, Tensor]:
        (pixels,) = render(image, [view], self._value_range)
        return pixels, self.layers.maps(layer, torch.tensor(pixels))

    def _centres(self, layer: str | None, cells: int) -> np.ndarray:
        return self.layers[layer].grid.to_pixels(np.arange(cells) + 0.5)


def _peaks(maps: Tensor, place: int) -> Tensor:
    """Each filter's best local maxima, as (3, C, peaks) values, images and cells."""
    around = torch.nn.functional.max_pool2d(maps, _PATCH_CELLS, 1, _PATCH_CELLS // 2)
    values = maps.masked_fill(maps < around, -torch.inf).flatten(1)
    values, cells = values.topk(min(_PATCHES, values.shape[1]))
    return torch.stack([values, torch.full_like(values, place), cells.float()])


def _strongest(peaks: Tensor) -> Tensor:
    return peaks.take_along_dim(peaks[:1].argsort(dim=2, descending=True)[..., :_PATCHES], 2)


def _varied(standing: Tensor, peaks: Tensor) -> list[int]:
    """The filters that stand highest, passing over those that peak where an earlier one does."""
    firsts: dict[tuple[float, ...], int] = {}
    for number in standing.argsort(descending=True).tolist():
        firsts.setdefault(tuple(peaks[1:, number, 0].tolist()), number)
    return list(firsts.values())[:_FILTERS]
