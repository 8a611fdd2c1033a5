"""Training batches: random patches of the stored maps, with the objects that they show."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from sppnet.features.patches import Frame, Layout, Patches, cut
from sppnet.features.store import MapStore
from sppnet.learn.losses import Targets
from sppnet.nets import Backbone
from sppnet.tasks.detect.examples import Example

_PATCHES, _CELLS = 4, 6400  # the most in a batch
_SIDES = (20, 80)  # the least and most that a patch's side is limited to, in cells
_ON_OBJECT = 0.7  # the share of patches placed around an object
_ZOOM = 0.2  # the most that a patch is zoomed, as a logarithm
_STRETCH = 0.08
_LEAST_VISIBLE = 0.6  # an object cut by the patch's edge to less than this is ignored
_MIRRORED = 0.5


class Batches:
    def __init__(
        self,
        examples: Sequence[Example],
        store: MapStore,
        backbone: Backbone,
        classes: int,
        rng: np.random.Generator,
    ) -> None:
        self._store, self._backbone, self._rng = store, backbone, rng
        self._layout = Layout(tuple(backbone.levels))
        boxes = np.concatenate([e.boxes[~e.ignored] for e in examples])
        labels = np.concatenate([e.labels[~e.ignored] for e in examples])
        extents = (boxes[:, 2:] - boxes[:, :2]) / self._layout.stride
        self.typical_size = float(np.median(np.sqrt(extents.prod(1))))
        # AP weighs classes equally; halfway there serves rare classes without overfitting them.
        weights = np.bincount(labels, minlength=classes).clip(1) ** -0.5
        self._class_weights = weights / weights[labels].mean()
        canvases = np.array([e.shot.view.canvas for e in examples]) / self._layout.stride
        roomy = np.clip(1.2 * np.quantile(extents, 0.98, axis=0), *_SIDES)
        self._size = np.ceil(np.minimum(roomy, np.quantile(canvases, 0.8, axis=0))).astype(int)
        self._count = min(_PATCHES, _CELLS // int(self._size.prod()))

    def of(self, examples: Sequence[Example]) -> Iterator[tuple[Patches, Targets]]:
        """Endless batches that visit each example equally often."""
        order: list[int] = []
        while True:
            while len(order) < self._count:
                order = self._rng.permutation(len(examples)).tolist() + order
            yield self._batch([examples[order.pop()] for _ in range(self._count)])

    def _batch(self, examples: list[Example]) -> tuple[Patches, Targets]:
        frames = [self._frame(example) for example in examples]
        turns = [example.shot.view.turn for example in examples]
        maps = [self._store[example.shot] for example in examples]
        size = int(self._size[0]), int(self._size[1])
        patches = cut(
            self._layout, maps, frames, turns, size, self._backbone.device, self._backbone.dtype
        )
        return patches, self._targets(examples, frames)

    def _frame(self, example: Example) -> Frame:
        rng, grid = self._rng, self._layout.grid
        step = np.full(2, grid.stride, float)
        if rng.random() < 0.75:
            step *= math.exp(rng.uniform(-_ZOOM, _ZOOM)) * np.exp(
                rng.uniform(-_STRETCH, _STRETCH, 2)
            )
        extent, canvas = step * self._size, np.array(example.shot.view.canvas)
        centre = rng.random(2) * canvas
        if len(example.boxes) and rng.random() < _ON_OBJECT:
            box = example.boxes[rng.integers(len(example.boxes))]
            centre = (box[:2] + box[2:]) / 2 + rng.uniform(-0.3, 0.3, 2) * extent
        corner = (centre - extent / 2).clip(0, (canvas - extent).clip(0))
        corner = grid.to_pixels(np.round(2 * corner / grid.stride) / 2)  # on the fine grid
        flipped = np.array([rng.random() < _MIRRORED, False])
        return Frame(corner + extent * flipped, np.where(flipped, -step, step))

    def _targets(self, examples: list[Example], frames: list[Frame]) -> Targets:
        rows = []
        for example, frame in zip(examples, frames, strict=True):
            whole = frame.to_cells(example.boxes)
            boxes = whole.clip(0, np.tile(self._size, 2))
            visible = ((boxes[:, 2:] - boxes[:, :2]) / (whole[:, 2:] - whole[:, :2])).prod(1)
            # An object too large for any patch is learnt from the part that shows.
            fills = (boxes[:, 2:] - boxes[:, :2] > 0.9 * self._size).any(1)
            ignored = example.ignored | ((visible < _LEAST_VISIBLE) & ~fills)
            weights = self._class_weights[example.labels] * ~ignored
            rows.append(np.column_stack([boxes, example.labels, weights, ignored])[visible > 0])
        table = np.zeros((len(rows), max(1, *map(len, rows)), 7), np.float32)
        for padded, objects in zip(table, rows, strict=True):
            padded[: len(objects)] = objects
        columns = torch.from_numpy(table).to(self._backbone.device)
        return Targets(
            columns[..., :4], columns[..., 4].long(), columns[..., 5], columns[..., 6] > 0
        )
