"""Running the backbone over views of many images, once each."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sppnet.data import ImageLike, load_image
from sppnet.data.depth import ValueRange
from sppnet.features.cache import MapCache
from sppnet.features.tiles import Tile, render_tiles
from sppnet.features.views import View
from sppnet.nets import Backbone

_PIXELS_PER_BATCH = 400_000  # small images share a pass; more would spill the processor's cache
_PIXELS_PER_ROUND = 40_000_000  # decoded ahead of the network
_RENDERING = 1  # part of each cache key: raise it when `render` would give other pixels


@dataclass(frozen=True)
class Shot:
    """One view of one image file."""

    path: Path
    content: str  # the file's digest
    view: View


def render(
    image: ImageLike, views: Sequence[View], value_range: ValueRange | None
) -> list[np.ndarray]:
    """Each view's pixels, from one decoding."""
    largest = max(view.resized for view in views)
    size = min(largest, views[0].original)
    picture = load_image(image, size=size, value_range=value_range)
    return [view.render(picture) for view in views]


def extract(
    shots: Sequence[Shot],
    backbone: Backbone,
    value_range: ValueRange | None,
    cache: MapCache | None,
) -> Iterator[tuple[Shot, list[Tensor]]]:
    """Each shot's maps, in bfloat16 on the CPU, in whatever order is quickest."""

    def key(shot: Shot) -> str:
        identity = (_RENDERING, backbone.digest, value_range, shot.content, shot.view)
        return hashlib.sha256(repr(identity).encode()).hexdigest()

    missing = []
    for shot in shots:
        if cache and (maps := cache.get(key(shot))):
            yield shot, maps
        else:
            missing.append(shot)
    whole = [shot for shot in missing if not isinstance(shot.view, Tile)]
    for batch in chain(_batches(whole, value_range), _streamed(missing, value_range)):
        levels = backbone(torch.from_numpy(np.stack([pixels for _, pixels in batch])))
        levels = [level.to("cpu", torch.bfloat16) for level in levels]
        for place, (shot, _) in enumerate(batch):
            maps = [level[place : place + 1] for level in levels]
            if cache:
                cache.put(key(shot), maps)
            yield shot, maps


def _batches(
    shots: Sequence[Shot], value_range: ValueRange | None
) -> Iterator[list[tuple[Shot, np.ndarray]]]:
    """Rendered shots with equal canvases: padding to a batch mate's size would alter the maps."""

    def rendered(same_image: list[Shot]) -> list[tuple[Shot, np.ndarray]]:
        pixels = render(same_image[0].path, [shot.view for shot in same_image], value_range)
        return list(zip(same_image, pixels, strict=True))

    for images in _rounds(shots):
        by_canvas = defaultdict(list)
        with ThreadPoolExecutor(torch.get_num_threads()) as threads:
            for pairs in threads.map(rendered, images):
                for shot, pixels in pairs:
                    by_canvas[shot.view.canvas].append((shot, pixels))
        for (width, height), group in by_canvas.items():
            count = max(1, _PIXELS_PER_BATCH // (width * height))
            for start in range(0, len(group), count):
                yield group[start : start + count]


def _streamed(
    shots: Sequence[Shot], value_range: ValueRange | None
) -> Iterator[list[tuple[Shot, np.ndarray]]]:
    """The shots that are tiles, rendered one at a time as their image is decoded."""
    by_image: dict[Path, dict[Tile, Shot]] = defaultdict(dict)
    for shot in shots:
        if isinstance(shot.view, Tile):
            by_image[shot.path][shot.view] = shot
    for path, wanted in by_image.items():
        for tile, pixels in render_tiles(path, list(wanted), value_range):
            yield [(wanted[tile], pixels)]


def _rounds(shots: Sequence[Shot]) -> Iterator[list[list[Shot]]]:
    images, pixels = [], 0
    for _, same_image in groupby(shots, lambda shot: shot.path):
        images.append(list(same_image))
        pixels += sum(shot.view.canvas[0] * shot.view.canvas[1] for shot in images[-1])
        if pixels > _PIXELS_PER_ROUND:
            yield images
            images, pixels = [], 0
    yield images
