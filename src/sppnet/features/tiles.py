"""Tiles: a view too large for one pass of a network, cut into overlapping parts.

A tile starts on the view's stride grid, so its cells are cells of the single pass. It owns its
middle, and the halo around that is only context: each place in the view has exactly one owner.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from sppnet.data import ImageLike
from sppnet.data.crops import Crop
from sppnet.data.depth import ValueRange
from sppnet.data.images import load_crops
from sppnet.features.views import TRANSPOSED, View, as_boxes
from sppnet.nets.allocator import releasing

Region = tuple[int, int, int, int]  # half-open x0, y0, x1, y1

WHOLE_SIDE = 2048  # a view of up to this square's area takes one pass
TILE_SIDE = 1536  # with its halo
_LONGEST_WHOLE = 16384
_LEAST_SIDE = 768
_BAND_BYTES = 120_000_000  # of the rows that a stream holds for one row of tiles


@dataclass(frozen=True)
class Tile(View):
    """A view whose canvas shows a part of the image: `to_image` and `to_canvas` work as ever."""

    origin: tuple[int, int]  # x, y of its first pixel on the whole view's canvas
    owned: Region  # on its own canvas

    @classmethod
    def cut(cls, view: View, window: Region, owned: Region) -> "Tile":
        """Both regions are on the view's canvas."""
        left, top, right, bottom = window
        return cls(
            view.original,
            view.resized,
            view.turn,
            corner=(view.corner[0] - left, view.corner[1] - top),
            canvas=(right - left, bottom - top),
            origin=(left, top),
            owned=(owned[0] - left, owned[1] - top, owned[2] - left, owned[3] - top),
        )

    def owned_cells(self, stride: float) -> tuple[slice, slice]:
        """The rows and columns that it owns, in a map of this stride."""
        left, top, right, bottom = (math.ceil(edge / stride) for edge in self.owned)
        return slice(top, bottom), slice(left, right)


def needs_tiles(size: tuple[int, int], zoom: float) -> bool:
    working_side = math.sqrt(size[0] * size[1]) * zoom
    return round(working_side) > WHOLE_SIDE or max(size) * zoom > _LONGEST_WHOLE


def tiles_of(view: View, multiple: int, halo: int, side: int = TILE_SIDE) -> list[Tile]:
    """Row by row. A view that is no larger than `side` either way is one tile."""
    halo += -halo % multiple
    side = max(min(side, _affordable_side(view)) // multiple * multiple, 3 * halo, multiple)
    columns, rows = (_spans(length, multiple, halo, side) for length in view.canvas)
    width, height = view.canvas
    return [
        Tile.cut(
            view,
            (max(0, x0 - halo), max(0, y0 - halo), min(width, x1 + halo), min(height, y1 + halo)),
            (x0, y0, x1, y1),
        )
        for (y0, y1), (x0, x1) in product(rows, columns)
    ]


def render_tiles(
    image: ImageLike, wanted: Sequence[Tile], value_range: ValueRange | None
) -> Iterator[tuple[Tile, np.ndarray]]:
    """Tiles of any views of one image, with their bytes. The image is decoded once."""
    shown = [_shown(tile) for tile in wanted]
    crops = [_crop(tile, region) for tile, region in zip(wanted, shown, strict=True)]
    for place, picture in releasing(load_crops(image, crops, value_range)):
        yield wanted[place], wanted[place].placed(picture, shown[place][:2])


def _spans(length: int, multiple: int, halo: int, side: int) -> list[tuple[int, int]]:
    """The owned stretches along one axis: the fewest that fit, and about equal."""
    inner = (length - 2 * halo) // multiple  # the first and last tiles need only one halo
    count = max(1, math.ceil(inner * multiple / (side - 2 * halo)))
    cuts = [halo + multiple * (inner * place // count) for place in range(1, count)]
    return list(pairwise([0, *cuts, length]))


def _affordable_side(view: View) -> int:
    """Very wide images get smaller tiles. A stream is held at up to twice the view's scale."""
    finer = min(2, max(view.original) / max(view.resized))
    return max(_LEAST_SIDE, int(_BAND_BYTES / (3 * max(view.resized) * finer**2)))


def _shown(tile: Tile) -> Region:
    """The part of its canvas that the image covers."""
    (x, y), (width, height) = tile.corner, tile.resized[:: -1 if tile.turn & TRANSPOSED else 1]
    return max(0, x), max(0, y), min(tile.canvas[0], x + width), min(tile.canvas[1], y + height)


def _crop(tile: Tile, shown: Region) -> Crop:
    width, height = shown[2] - shown[0], shown[3] - shown[1]
    box = as_boxes(tile.points_to_image(np.reshape(shown, (1, 2, 2))), np.float64)[0]
    return Crop(tuple(box), (height, width) if tile.turn & TRANSPOSED else (width, height))
