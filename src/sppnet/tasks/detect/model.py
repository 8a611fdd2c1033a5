"""The trained default detector."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache, partial
from typing import Any, Self

import torch
from torch import Tensor
from tqdm import tqdm

from sppnet.data import Detections, ImageLike, image_size
from sppnet.errors import InputError
from sppnet.features.extraction import render
from sppnet.features.patches import Layout, Patches, whole
from sppnet.features.scale import Scale
from sppnet.features.tiles import TILE_SIDE, Tile, needs_tiles, render_tiles, tiles_of
from sppnet.features.views import View
from sppnet.geometry.suppression import Scored
from sppnet.learn.heads import DetectionHeads, HeadShape
from sppnet.nets import Backbone
from sppnet.tasks.detect.gathering import gathered
from sppnet.tasks.detect.presets import Look
from sppnet.tasks.detect.sweeping import sweep
from sppnet.tasks.detect.zooming import chosen_zoom
from sppnet.tasks.detector import Detector
from sppnet.tasks.model_file import Parts, restored_backbone, stored_backbone
from sppnet.tasks.scanning import Sweep

LEAST_SCORE = 0.01
_HALO = 64  # the least that costs ConvNeXt under 0.005 AP
_MOST_ZOOM = 16
_LARGEST_SCENE = 1024  # a tile verifies more long shots for each square of this side


@dataclass(eq=False, kw_only=True)
class PresetDetector(Detector):
    overlap = 0.65
    options = ("zoom",)

    scale: Scale
    looks: tuple[Look, ...]
    backbone: Backbone = field(repr=False)
    heads: DetectionHeads = field(repr=False)
    zoom: float | None = None  # in place of the one that it would choose for each image
    tiling: tuple[int, int] | None = None  # a halo and a tile's side, in place of its own

    def __post_init__(self) -> None:
        if self.zoom is not None and not 0 < self.zoom <= _MOST_ZOOM:
            raise InputError(f"zoom {self.zoom}: must be above 0 and at most {_MOST_ZOOM}")

    def boxes_in(self, image: ImageLike) -> list[Scored]:
        looks_at = cache(partial(self.looks_at, image))
        return looks_at(chosen_zoom(self, image, looks_at))

    def views(self, size: tuple[int, int], zoom: float | None = None) -> list[View]:
        """The views that prediction takes of an image of this (width, height)."""
        zoom = zoom or self.scale.zoom(size)
        return [View.of(size, zoom * by, self.backbone.multiple, turn) for turn, by in self.looks]

    def from_maps(self, image: ImageLike, seen: Sequence[tuple[View, list[Tensor]]]) -> Detections:
        """Every candidate in an image, given its views and their maps."""
        return self.merged(image, [self.look(view, maps) for view, maps in seen])

    def sweep(self, image: ImageLike, window: float | None, fine: bool) -> Sweep:
        if window or fine:
            raise InputError(f"{'fine' if fine else 'window'}: does not apply to this detector")
        return sweep(self, image, chosen_zoom(self, image, partial(self.looks_at, image)))

    def looks_at(self, image: ImageLike, zoom: float) -> list[Scored]:
        size = image_size(image)
        views = self.views(size, zoom)
        if not (self.tiling or needs_tiles(size, zoom)):
            pixels = render(image, views, self.value_range)
            return [
                self.look(view, self.backbone(torch.tensor(one)[None]))
                for view, one in zip(views, pixels, strict=True)
            ]
        looks = {tile: place for place, view in enumerate(views) for tile in self.tiles(view)}
        found = ((looks[tile], self.look(tile, maps)) for tile, maps in self.maps_of(image, looks))
        return gathered(found, len(views), safe=self.threshold / 2)

    def tiles(self, view: View) -> list[Tile]:
        # A wider halo for large objects, or seams would cut much off them.
        large = self.scale.labelled.large_object if self.scale.labelled else 0
        halo, side = self.tiling or (max(_HALO, int(large / 5) // 32 * 32), TILE_SIDE)
        return tiles_of(view, self.backbone.multiple, halo, side)

    def maps_of(
        self, image: ImageLike, tiles: Collection[Tile]
    ) -> Iterator[tuple[Tile, list[Tensor]]]:
        rendered = render_tiles(image, list(tiles), self.value_range)
        # Shown only on a terminal, for an image that takes a while.
        shown = tqdm(rendered, total=len(tiles), unit="tile", leave=False, disable=None, delay=10)
        return ((tile, self.backbone(torch.tensor(pixels)[None])) for tile, pixels in shown)

    def patch(self, view: View, maps: list[Tensor]) -> Patches:
        return whole(self.heads.layout, maps, view.turn, self.backbone.device, self.backbone.dtype)

    def look(self, view: View, maps: list[Tensor]) -> Scored:
        """The candidates of a view, or those that a tile owns."""
        grid, patch = self.heads.layout.grid, self.patch(view, maps)
        if isinstance(view, Tile):
            scenes = max(1, math.prod(view.canvas) / min(self.scale.side, _LARGEST_SCENE) ** 2)
            found = self.heads.detect(patch, view.owned_cells(grid.stride), scenes)
        else:
            found = self.heads.detect(patch)
        cells, scores = (part.cpu() for part in found)
        boxes = torch.from_numpy(view.to_image(grid.to_pixels(cells.numpy())))
        solid = (boxes[:, 2:] > boxes[:, :2]).all(1, keepdim=True)
        rows, labels = ((scores >= LEAST_SCORE) & solid).nonzero(as_tuple=True)
        return Scored(boxes[rows], scores[rows, labels], labels)

    def stored(self) -> tuple[dict[str, Any], Parts]:
        described, parts = stored_backbone(self.backbone)
        own = {"scale": asdict(self.scale), "looks": self.looks, "heads": asdict(self.heads.shape)}
        return described | own, {**parts, "heads": self.heads.state_dict()}

    @classmethod
    def restore(
        cls, stored: dict[str, Any], parts: Parts, device: torch.device, **shared: Any
    ) -> Self:
        backbone = restored_backbone(stored, parts, device)
        with torch.device("meta"):
            heads = DetectionHeads(
                Layout(tuple(backbone.levels)), len(stored["classes"]), HeadShape(**stored["heads"])
            )
        heads.load_state_dict(parts["heads"], assign=True)
        return cls(
            scale=Scale.restored(stored["scale"]),
            looks=tuple((turn, zoom) for turn, zoom in stored["looks"]),
            backbone=backbone,
            heads=heads.to(device).eval().requires_grad_(False),
            **shared,
        )
