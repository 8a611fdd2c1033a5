"""What a search returns, and a sheet that shows it."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from sppnet.data import ImageLike, image_size, load_image
from sppnet.data.drawing import FontFile, draw_boxes, fitted
from sppnet.data.sheets import contact_sheet
from sppnet.errors import InputError
from sppnet.tasks.search.blocks import Scored
from sppnet.tasks.search.embedding import own_range
from sppnet.tasks.search.regions import checked_boxes

_THUMBNAIL = 256


@dataclass(frozen=True)
class Match:
    """An indexed image, and its region that is most like the query."""

    path: Path
    score: float  # a cosine: 1 for the same picture
    box: tuple[float, ...]  # half-open x0, y0, x1, y1 in upright pixels
    width: int
    height: int


def matches(
    database: sqlite3.Connection, ranking: Iterable[Scored], folders: Sequence[Path]
) -> Iterator[Match]:
    """Every file that shows each picture."""
    for score, picture, region in ranking:
        for name, size, width, height, regions in database.execute(
            "SELECT name, bytes, width, height, boxes FROM pictures JOIN regions USING (id) "
            "JOIN files USING (digest) WHERE id = ? ORDER BY name",
            (picture,),
        ).fetchall():
            box = np.frombuffer(regions, "<f4").reshape(-1, 4)[region]
            path = _located(os.fsdecode(name), size, *folders)
            yield Match(path, score, tuple(box.tolist()), width, height)


def draw_matches(
    image: ImageLike, found: Sequence[Match], box: Any = None, font: FontFile = None
) -> Image.Image:
    """A contact sheet: the query, then each match with its region outlined."""
    size = image_size(image)
    pictures = [_thumbnail(image, size, checked_boxes(box, size), "query", 1)]
    captions = [Path(image).name if isinstance(image, str | os.PathLike) else ""]
    for rank, match in enumerate(found, start=1):
        caption, size = f"{rank}. {match.path.name}", (match.width, match.height)
        try:
            boxes = np.array([match.box])
            pictures.append(_thumbnail(match.path, size, boxes, f"{match.score:.2f}", 0))
        except InputError:
            pictures.append(Image.new("RGB", size=(1, 1), color="lightgrey"))
            caption += "\ncannot be read now"
        captions.append(caption)
    return contact_sheet(pictures, captions, side=_THUMBNAIL, font=font)


def _thumbnail(
    image: ImageLike, size: tuple[int, int], boxes: np.ndarray, label: str, colour: int
) -> Image.Image:
    small = fitted(size, _THUMBNAIL)
    picture = load_image(image, size=small, value_range=own_range(image))
    return draw_boxes(picture, boxes * np.tile(np.divide(small, size), 2), [label], [colour])


def _located(name: str, size: int, recorded: Path, beside_index: Path) -> Path:
    """A copy of an index and its folder answers with its own files."""
    with suppress(OSError):
        if (beside_index / name).stat().st_size == size:
            return beside_index / name
    return recorded / name
