"""Telling a mosaic of many scenes from a sharper picture of one scene, by trying both readings."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np
import torch

from sppnet.data import ImageLike, image_size
from sppnet.features.tiles import render_tiles, tiles_of
from sppnet.features.views import View
from sppnet.geometry.suppression import Scored, merge_looks

if TYPE_CHECKING:
    from sppnet.tasks.detect.model import PresetDetector

_PROBE_SIDE, _PROBE_HALO = 512, 32
_MOST_PROBES = 16
_GOLDEN_RATIO = 0.618034


def chosen_zoom(
    model: "PresetDetector", image: ImageLike, looks_at: Callable[[float], list[Scored]]
) -> float:
    """Of two possible zooms, the finer wins if samples of it promise clearly more objects."""
    size = image_size(image)
    zooms = [model.zoom] if model.zoom else model.scale.zooms(size)
    if len(zooms) == 1:
        return zooms[0]
    coarse, fine = zooms
    # With nothing to see either way, a survey is searched closely, and a photograph is just empty.
    needed = _evidence(model, looks_at(coarse)) + (0 if model.scale.surveys else 1)
    if coarse == model.scale.zoom(size):
        # The usual reading is not given up lightly, since more pixels also bring more false alarms.
        needed *= max(1.5 * fine / coarse, (fine / coarse) ** 2 / 4)
    lead = 0.0
    for share, found in _probed(model, image, fine):
        lead += found - share * needed
        if abs(lead) > 1 + 2 * share * needed:  # more than chance would give
            break
    return fine if lead >= 0 else coarse


def _probed(
    model: "PresetDetector", image: ImageLike, zoom: float
) -> Iterator[tuple[float, float]]:
    """Small tiles, any first few spread over the image: each one's share of it, and evidence."""
    view = View.of(image_size(image), zoom, model.backbone.multiple)
    tiles = tiles_of(view, model.backbone.multiple, _PROBE_HALO, _PROBE_SIDE)
    order = np.argsort((0.5 + np.arange(len(tiles)) * _GOLDEN_RATIO) % 1)
    tiles = [tiles[place] for place in order[:_MOST_PROBES]]
    pixels = dict(render_tiles(image, tiles, model.value_range))
    for tile in tiles:
        found = model.look(tile, model.backbone(torch.tensor(pixels[tile])[None]))
        left, top, right, bottom = tile.owned
        yield (right - left) * (bottom - top) / math.prod(view.canvas), _evidence(model, [found])


def _evidence(model: "PresetDetector", looks: list[Scored]) -> float:
    """Roughly how many sure objects there are: those near the threshold count for little."""
    above = merge_looks(looks, model.overlap).scores - model.threshold
    return float((2 * above / max(1 - model.threshold, 0.1)).clamp(0, 1).sum())
