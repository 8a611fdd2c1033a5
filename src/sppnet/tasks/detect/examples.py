"""Training examples: the views taken of each labelled image, and their feature maps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sppnet.data import LabelledImage
from sppnet.features.cache import MapCache
from sppnet.features.extraction import Shot, extract
from sppnet.features.store import MapStore
from sppnet.features.views import TURNS, View
from sppnet.nets import Backbone
from sppnet.tasks.detect.model import PresetDetector
from sppnet.tasks.detect.pieces import Piece
from sppnet.tasks.job import Job

_ZOOM = 0.25  # the most that a random view is zoomed, as a logarithm


@dataclass(frozen=True, eq=False)
class Example:
    image: LabelledImage
    shot: Shot
    # Those of the image's objects that the shot shows. Other pieces' objects count as ignored.
    boxes: np.ndarray  # on the shot's canvas
    labels: np.ndarray
    ignored: np.ndarray


def examples_of(model: PresetDetector, piece: Piece, count: int) -> list[Example]:
    """The views that prediction takes, in any order, and then random ones."""
    # Drawn from the content alone, so that any later run finds their maps in the cache.
    rng = np.random.default_rng(int(piece.name, 16))
    size = piece.image.width, piece.image.height
    views = model.views(size)
    views = [views[place] for place in rng.permutation(len(views))]
    turns = rng.permutation(TURNS).tolist()
    while len(views) < count:
        zoom = model.scale.zoom(size) * math.exp(rng.uniform(-_ZOOM, _ZOOM))
        place = rng.random(), rng.random()
        views.append(View.of(size, zoom, model.backbone.multiple, turns[len(views) % TURNS], place))
    return [_example(piece, piece.seen_in(view, model.backbone.multiple)) for view in views[:count]]


def _example(piece: Piece, view: View) -> Example:
    image, others = piece.image, view.to_canvas(piece.around)
    others = others[((others[:, 2:] > 0) & (others[:, :2] < view.canvas)).all(1)]
    return Example(
        image,
        Shot(image.path, piece.content, view),
        np.vstack([view.to_canvas(image.boxes), others]),
        np.pad(image.labels, (0, len(others))),
        np.pad(image.ignored, (0, len(others)), constant_values=True),
    )


def fill(store: MapStore, backbone: Backbone, examples: Sequence[Example], job: Job) -> int:
    """Put the examples' maps in the store, and return how many came from the cache."""
    shots = [example.shot for example in examples]
    kept = MapCache() if job.cache else None
    found = extract(shots, backbone, job.value_range, kept)
    for shot, maps in job.shown(found, "Feature maps", len(shots), "view"):
        store[shot] = maps
    return kept.hits if kept else 0
