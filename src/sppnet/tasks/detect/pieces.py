"""Pieces: what training takes for its images. An ordinary image is one piece, a huge one many."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from sppnet.data import LabelledImage
from sppnet.features.scale import Scale
from sppnet.features.tiles import Tile, needs_tiles
from sppnet.features.views import View

_SIDE = 640  # at the working scale
_CONTEXT = 64  # pixels seen around a piece
_MOST_OVERHANG = 512  # seen beyond that, where one of its objects sticks out
_LEAST_EMPTY = 48  # pieces with no object, shared among the huge images
_LEAST_EMPTY_EACH = 4


@dataclass(frozen=True, eq=False)
class Piece:
    image: LabelledImage  # with the objects that are centred in the piece
    content: str  # the digest of the image's file
    name: str  # a digest that tells it from the file's other pieces
    region: np.ndarray | None = None  # a box in the image's pixels, unless it is the whole image
    # The boxes of other pieces that its views may show.
    around: np.ndarray = field(default_factory=lambda: np.zeros((0, 4), np.float32))

    def working_size(self, scale: Scale) -> tuple[int, int]:
        size = self.image.width, self.image.height
        extent = size if self.region is None else self.region[2:] - self.region[:2]
        return View.of((extent[0], extent[1]), scale.zoom(size), 1).resized

    def seen_in(self, view: View, multiple: int) -> View:
        """The part of a view of the whole image that shows the piece."""
        if self.region is None:
            return view
        owned = view.to_canvas(self.region)[0]
        boxes = np.vstack([view.to_canvas(self.image.boxes[~self.image.ignored]), owned])
        overhang = np.r_[owned[:2] - boxes[:, :2].min(0), boxes[:, 2:].max(0) - owned[2:]]
        margins = overhang.clip(_CONTEXT, _MOST_OVERHANG) * (-1, -1, 1, 1)
        edges = (owned + margins) / multiple
        window = np.r_[np.floor(edges[:2]), np.ceil(edges[2:])].astype(int) * multiple
        window = window.clip(0, view.canvas * 2)
        return Tile.cut(view, tuple(window.tolist()), tuple(owned.round().astype(int).tolist()))


def pieces_of(
    images: Sequence[LabelledImage], contents: Sequence[str], scale: Scale
) -> list[Piece]:
    sizes = [(image.width, image.height) for image in images]
    huge = [needs_tiles(size, scale.zoom(size)) for size in sizes]
    least_empty = max(_LEAST_EMPTY_EACH, _LEAST_EMPTY // max(1, sum(huge)))
    pieces = []
    for image, content, size, is_huge in zip(images, contents, sizes, huge, strict=True):
        if is_huge:
            pieces += _cut(image, content, scale.zoom(size), least_empty)
        else:
            pieces.append(Piece(image, content, content))
    return pieces


def _cut(image: LabelledImage, content: str, zoom: float, least_empty: int) -> list[Piece]:
    """Every square of a grid that holds an object, and as many others drawn at random."""
    size = np.array([image.width, image.height])
    columns, rows = (max(1, round(side * zoom / _SIDE)) for side in size)
    step = size / (columns, rows)
    column, row = ((image.boxes[:, :2] + image.boxes[:, 2:]) / 2 // step).astype(int).T
    owners = row.clip(0, rows - 1) * columns + column.clip(0, columns - 1)
    occupied = np.unique(owners[~image.ignored])
    # Drawn from the content alone, so that any later run finds their maps in the cache.
    order = np.random.default_rng(int(content, 16)).permutation(rows * columns)
    empty = order[~np.isin(order, occupied)][: max(len(occupied), least_empty)]
    reach = math.ceil(2 * _MOST_OVERHANG / zoom)
    pieces = []
    for place in np.union1d(occupied, empty).tolist():
        corner = step * divmod(place, columns)[::-1]
        region, own = np.r_[corner, corner + step], owners == place
        near = (image.boxes[:, 2:] > corner - reach) & (image.boxes[:, :2] < region[2:] + reach)
        fields = {key: getattr(image, key)[own] for key in ("boxes", "labels", "ignored", "crowd")}
        name = hashlib.sha256(f"{content}{place}".encode()).hexdigest()[:32]
        around = image.boxes[near.all(1) & ~own]
        pieces.append(Piece(replace(image, **fields), content, name, region, around))
    return pieces
