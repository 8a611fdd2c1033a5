"""`PresetDetector.predict` as a script, for an image that takes one pass at its usual zoom."""

# mypy: allow-untyped-defs
# ONNX Script would read annotations as tensor types.

import numpy as np

from sppnet.deploy.linking import DOUBLE, FLOAT, INT64, layers, op, scripted
from sppnet.deploy.merging import areas, descending, merge_looks, places_of, rows, suppress
from sppnet.deploy.pixels import rendered, shrunk, size_of
from sppnet.features.scale import MOST_ZOOM
from sppnet.features.tiles import WHOLE_SIDE
from sppnet.tasks.detect.model import LEAST_SCORE

_WINDOWS_AT_ONCE = 32
_TINY_ZOOM = 2 * MOST_ZOOM
_NO_BOXES = np.zeros((0, 4), np.float32)
_NO_SCORES = np.zeros(0, np.float32)
_NO_NUMBERS = np.zeros(0, np.int64)


@scripted
def view_sizes(size, working_side, fixed_zoom, zooms):
    """`View.resized` for each look, at `Scale.zoom`. Without a fixed zoom, that is 0."""
    lengths = op.Cast(size, to=DOUBLE)
    side = op.Sqrt(lengths[0] * lengths[1])
    zoom = op.Min(working_side / side, op.Max(WHOLE_SIDE / side, _TINY_ZOOM))
    zoom = op.Where(fixed_zoom > 0, fixed_zoom, zoom)
    return op.Max(op.Cast(op.Round(lengths * op.Unsqueeze(zoom * zooms, [1])), to=INT64), 1)


@scripted
def _verified(coarse, fine, proposed, dense_scores, poses, refinements):
    # Traced pooling pays for the largest window of a batch, so windows of like size go together.
    order = descending(areas(proposed))
    cells, scores = op.Identity(proposed), op.Identity(dense_scores)
    for batch in range((op.Size(order) + _WINDOWS_AT_ONCE - 1) / _WINDOWS_AT_ONCE):
        start = op.Unsqueeze(batch * _WINDOWS_AT_ONCE, [0])
        some = op.Slice(order, start, start + _WINDOWS_AT_ONCE)
        refined, before = op.Gather(proposed, some), op.Gather(dense_scores, some)
        after = op.Identity(before)
        for _ in range(refinements):
            refined, after = layers.Verifier(coarse, fine, refined, before, poses)
        cells = op.ScatterND(cells, op.Unsqueeze(some, [1]), refined)
        scores = op.ScatterND(scores, op.Unsqueeze(some, [1]), after)
    return cells, scores


@scripted
def _twice(pair):
    return op.Cast(op.Concat(pair, pair, axis=0), to=DOUBLE)


@scripted
def _to_image(boxes, original, resized, mirrored, corner):
    shares = (op.Cast(boxes, to=DOUBLE) - _twice(corner)) / _twice(resized)
    x, y = op.Gather(shares, [0, 2], axis=1), op.Gather(shares, [1, 3], axis=1)
    x = op.Where(mirrored > 0, 1 - x, x)
    a, b = op.Concat(x[:, :1], y[:, :1], axis=1), op.Concat(x[:, 1:], y[:, 1:], axis=1)
    ordered = op.Concat(op.Min(a, b), op.Max(a, b), axis=1)
    return op.Cast(op.Clip(ordered, 0, 1) * _twice(original), to=FLOAT)


@scripted
def detections(
    image,
    working_side,
    fixed_zoom,
    turns,
    zooms,
    multiple,
    stride,
    origin,
    refinements,
    overlap,
    threshold,
):
    original = size_of(image)
    sizes = view_sizes(original, working_side, fixed_zoom, zooms)
    picture = shrunk(image, sizes)
    boxes, scores = op.Identity(_NO_BOXES), op.Identity(_NO_SCORES)
    labels, looks = op.Identity(_NO_NUMBERS), op.Identity(_NO_NUMBERS)
    for look in range(op.Size(turns)):
        size, turn = op.Gather(sizes, look), op.Gather(turns, look)
        spare = op.Mod(-size, multiple)
        corner = op.Cast(op.Round(op.Cast(spare, to=FLOAT) / 2), to=INT64)
        blocks = rendered(picture, size, turn, corner, size + spare, multiple)
        poses = op.Unsqueeze(turn, [0])
        coarse, fine, cells, chances = layers.Proposer(blocks, poses)
        if op.Size(cells) > 0:
            cells, chances = _verified(coarse, fine, cells, chances, poses, refinements)
            seen = _to_image(cells * stride + origin, original, size, turn, corner)
            solid = op.Unsqueeze(areas(seen) > 0, [1])
            pairs = op.NonZero((chances >= LEAST_SCORE) & solid)
            sure = op.GatherND(chances, op.Transpose(pairs))
            seen, sure, named = suppress(op.Gather(seen, pairs[0]), sure, pairs[1], overlap)
            boxes, scores = op.Concat(boxes, seen, axis=0), op.Concat(scores, sure, axis=0)
            labels = op.Concat(labels, named, axis=0)
            looks = op.Concat(looks, named * 0 + look, axis=0)
    if op.Size(scores) > 0:
        boxes, scores, labels = merge_looks(boxes, scores, labels, looks, op.Size(turns), overlap)
        boxes, scores, labels = rows(boxes, scores, labels, places_of(scores >= threshold))
    return boxes, scores, labels
