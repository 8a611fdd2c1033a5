"""One pass of the network over an image gives a vector for any box in it."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.torch
import torch
from torch.nn.functional import normalize

from sppnet.data import ImageLike, image_size, measure_value_range
from sppnet.data.crops import Crop
from sppnet.data.depth import ValueRange, spread
from sppnet.data.images import load_crops
from sppnet.errors import InputError
from sppnet.features.extraction import render
from sppnet.features.views import View
from sppnet.nets import Backbone, checked_device, pretrained
from sppnet.pooling import window_pool
from sppnet.tasks.lanes import side_by_side
from sppnet.tasks.model_file import restored_backbone, stored_backbone
from sppnet.tasks.search.regions import checked_boxes, filling_view, pyramid

_NETWORK = "mobilenetv3_large_100.ra_in1k"
# Stored vectors depend on these two, so a change to either needs a new version of the index.
_SIDE = 512
_WEIGHTS = (0.5, 1.0)  # of the last two levels: texture tells an object from others of its kind
_QUERY_SIDES = (128, 256)  # about what a region measures in a view of `_SIDE`


class Picture(NamedTuple):
    """An image as the network takes it."""

    view: View
    pixels: np.ndarray


class Description(NamedTuple):
    """What an index keeps of an image."""

    size: tuple[int, int]  # width, height
    regions: np.ndarray  # (K, 4) float32; the first is the whole image
    vectors: np.ndarray  # (K, D) float32, of unit length


@dataclass(frozen=True)
class Embedder:
    backbone: Backbone

    def packed(self) -> bytes:
        """All that `unpacked` needs, on any machine, as the bytes of a safetensors file."""
        described, parts = stored_backbone(self.backbone)
        text = torch.tensor(list(json.dumps(described).encode()), dtype=torch.uint8)
        return safetensors.torch.save({**parts["network0"], "/": text})

    @classmethod
    def unpacked(cls, packed: bytes, device: str | torch.device = "cpu") -> "Embedder":
        weights = safetensors.torch.load(packed)
        described = json.loads(weights.pop("/").numpy().tobytes())
        return cls(restored_backbone(described, {"network0": weights}, checked_device(device)))

    def decode(self, image: ImageLike) -> Picture:
        view = filling_view(image_size(image), _SIDE, self.backbone.multiple)
        return Picture(view, render(image, [view], own_range(image))[0])

    def describe(self, image: ImageLike) -> Description:
        picture = self.decode(image)
        regions = pyramid(picture.view)
        return Description(picture.view.original, regions, self.vectors(picture, regions))

    def vectors(self, picture: Picture, boxes: Any = None) -> np.ndarray:
        on_canvas = picture.view.to_canvas(checked_boxes(boxes, picture.view.original))
        maps = self.backbone(torch.tensor(picture.pixels)[None])
        parts = []
        for weight, level, cells in zip(
            _WEIGHTS, self.backbone.levels[-2:], maps[-2:], strict=True
        ):
            windows = level.grid.to_cells(on_canvas)
            # The cells may stop short of the image's edge, and rounding may close a tiny box.
            windows[:, :2] = windows[:, :2].clip(0, np.array(cells.shape[:1:-1]) - 0.5)
            windows[:, 2:] = np.maximum(windows[:, 2:], windows[:, :2] + 0.01)
            placed = torch.from_numpy(windows).to(cells.device)
            means = window_pool(cells.float(), placed, levels=(1,), mode="area")
            parts.append(weight * normalize(means[:, 0]))
        return normalize(torch.cat(parts, 1)).cpu().numpy()

    def query(self, image: ImageLike, box: Any = None) -> np.ndarray:
        """(2, D): the image or box as a whole picture, and as a small part of a larger one."""
        size, sides = image_size(image), (_SIDE, *_QUERY_SIDES)
        boxes = checked_boxes(box, size)
        if len(boxes) != 1:
            raise InputError("box: must be four numbers, x0, y0, x1, y1")
        if box is not None:  # cut out, so that what surrounds it plays no part
            x0, y0, x1, y1 = *map(int, boxes[0, :2]), *map(int, np.ceil(boxes[0, 2:]))
            size = x1 - x0, y1 - y0
            kept = min(size, filling_view(size, _SIDE, self.backbone.multiple).resized)
            ((_, image),) = load_crops(image, [Crop((x0, y0, x1, y1), kept)], own_range(image))
            size = kept
        views = [filling_view(size, side, self.backbone.multiple) for side in sides]
        pictures = map(Picture, views, render(image, views, own_range(image)))
        whole, *small = (self.vectors(picture)[0] for picture in pictures)
        return normalize(torch.from_numpy(np.stack([whole, np.sum(small, 0)]))).numpy()


def describe_each(
    embedder: Embedder, paths: Sequence[Path]
) -> Iterator[tuple[Path, Description | InputError]]:
    """The work of indexing. `Index.update` takes any stand-in that yields these, in any order."""
    with closing(side_by_side(embedder.describe, paths)) as outcomes:
        yield from zip(paths, outcomes, strict=True)


def embed(image: Any, boxes: Any = None, *, device: str | torch.device = "cpu") -> Any:
    """(K, D) float32 unit vectors for (K, 4) boxes, in order; (1, D) for the whole image.

    `image` is a path, PIL image, array or tensor. A list gives a list, and takes a list of boxes.
    """
    if isinstance(image, list | tuple):
        return [embed(*pair, device=device) for pair in per_image(image, boxes)]
    embedder = default_embedder(checked_device(device))
    return embedder.vectors(embedder.decode(image), boxes)


def per_image(images: Sequence[ImageLike], boxes: Any) -> Iterator[tuple[ImageLike, Any]]:
    if boxes is not None and len(boxes) != len(images):
        raise InputError(f"boxes: {len(images)} images need as many entries, not {len(boxes)}")
    return zip(images, [None] * len(images) if boxes is None else boxes, strict=True)


@cache
def default_embedder(device: torch.device) -> Embedder:
    return Embedder(Backbone([pretrained(_NETWORK)], device))


def own_range(image: Any) -> ValueRange | None:
    """Each deep image gets its full contrast, since a collection has no one range of values."""
    if isinstance(image, str | os.PathLike):
        return measure_value_range([image])
    if getattr(image, "mode", None) == "I;16" or getattr(image, "dtype", None) == np.uint16:
        return spread(np.asarray(image))
    return None
