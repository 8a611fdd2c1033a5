"""A classifier's view schemes as tables, and `predict` as a script that follows one."""

# mypy: allow-untyped-defs
# ONNX Script would read annotations as tensor types.

from typing import NamedTuple

import numpy as np

from sppnet.deploy.linking import DOUBLE, FLOAT, INT64, layers, op, scripted
from sppnet.deploy.merging import descending, places_of
from sppnet.deploy.pixels import rendered, shrunk, size_of
from sppnet.features import schemes
from sppnet.features.schemes import CENTRE, FIVE, FLIPS, LONGEST, NINE, Optics, Places


class _Pass(NamedTuple):
    short: float  # the short side that the image is resized to
    turn: int
    start: int  # each side is then rounded to this plus whole steps
    step: int
    longest: int = LONGEST
    window: int = 0  # the side of those that are scored; 0 for the whole canvas
    places: Places = CENTRE
    cropped: bool = False  # whether the network sees only the window


def table(optics: Optics, views: str, scales: int | None) -> dict[str, np.ndarray]:
    """The passes of `SCHEMES[views]` or of the dense views, as a column for each field."""
    side = optics.side

    def fitted(scale: float, turns: tuple[int, ...] = FLIPS) -> list[_Pass]:
        return [_Pass(scale * side, turn, side, optics.stride) for turn in turns]

    def on_maps(scale: float, places: Places) -> list[_Pass]:
        return [one._replace(window=side, places=places) for one in fitted(scale)]

    def crops(places: Places, turns: tuple[int, ...]) -> list[_Pass]:
        crop = _Pass(schemes.CROPPED_FROM * side, 0, 0, 1, window=side, cropped=True)
        return [crop._replace(turn=turn, places=(place,)) for turn in turns for place in places]

    subset = schemes.OVERFEAT_SUBSETS[(scales or 6) - 1]
    dense = [one for place in subset for one in fitted(schemes.OVERFEAT_SCALES[place])]
    six = [one for scale in schemes.SPP_SCALES for one in on_maps(scale, NINE)]
    passes = {
        "centre": crops(CENTRE, (0,)),
        "warp": [_Pass(side, 0, 0, 1, longest=1)],
        "whole": fitted(optics.whole, (0,)),
        "whole+mirror": fitted(optics.whole),
        "ten-crop": crops(FIVE, FLIPS),
        "ten-crop+whole": crops(FIVE, FLIPS) + fitted(optics.whole),
        "ten-maps": on_maps(schemes.CROPPED_FROM, FIVE),
        "six-scales": six + fitted(optics.whole),
        "dense": dense,
        "dense-coarse": dense,
    }[views]
    # Repeated places count once, so repeats can fill the rows.
    filled = [one._replace(places=(one.places * len(NINE))[: len(NINE)]) for one in passes]
    columns = zip(_Pass._fields, zip(*filled, strict=True), strict=True)
    return {name: np.array(column, float) for name, column in columns}


@scripted
def view_sizes(size, short, start, step, longest):
    """`View.resized` for each pass."""
    lengths = op.Cast(op.Unsqueeze(size, [1]), to=DOUBLE)
    sides = op.Min(lengths / op.ReduceMin(lengths), longest) * short
    return op.Cast(op.Transpose(start + op.Round((sides - start) / step) * step), to=INT64)


@scripted
def sight(size, window, places, cropped):
    """The corner and canvas of one pass's view, and its windows."""
    lengths = op.Cast(size, to=FLOAT)
    extent = op.Where(window > 0, op.Cast(window, to=FLOAT), lengths)
    corners = op.Unique(op.Round(op.Cast(places, to=FLOAT) * (lengths - extent)), axis=0)
    origin = corners[0] * op.Cast(cropped, to=FLOAT)
    windows = op.Concat(corners - origin, corners - origin + extent, axis=1)
    canvas = op.Where(cropped > 0, extent, lengths)
    return op.Cast(-origin, to=INT64), op.Cast(canvas, to=INT64), windows


@scripted
def classification(
    image,
    short,
    turn,
    start,
    step,
    longest,
    window,
    places,
    cropped,
    multiple,
    nothing,
    multi_label,
    threshold,
    most,
):
    sizes = view_sizes(size_of(image), short, start, step, longest)
    picture, found = shrunk(image, sizes), op.Identity(nothing)
    for one in range(op.Size(short)):
        size = op.Gather(sizes, one)
        corner, canvas, windows = sight(size, window[one], places[one], cropped[one])
        blocks = rendered(picture, size, op.Cast(turn[one], to=INT64), corner, canvas, multiple)
        _, probabilities = layers.Scorer(blocks, windows)
        found = op.Concat(found, probabilities, axis=0)
    mean = op.ReduceMean(found, [0], keepdims=0)
    mean = op.Where(multi_label, mean, mean / op.ReduceSum(mean))
    best = op.Slice(descending(mean), [0], op.Unsqueeze(most, [0]))
    labels = op.Gather(best, places_of(op.Gather(mean, best) >= threshold))
    return op.Gather(mean, labels), labels
