"""`render` as a graph: Pillow's bilinear resizing to the last bit, and setting a view's canvas.

ONNX's own `Resize` rounds otherwise, and few runtimes have its antialiasing.
Sizes are width, height.
"""

# mypy: allow-untyped-defs
# ONNX Script would read annotations as tensor types.

import numpy as np

from sppnet.deploy.linking import BYTE, DOUBLE, FLOAT, INT32, INT64, op, scripted
from sppnet.features.views import MARGIN_COLOUR

_MARGIN = np.array(MARGIN_COLOUR, np.float32)
_ONE = 2**22  # Pillow's weights are whole multiples of 1 / _ONE
_HALF = _ONE // 2
_MEAN_ONE = 2**24  # the same, for the means of blocks
_REDUCING_GAP = 3  # as in `load_image`
_LONGEST = 2**26  # of a view's side


@scripted
def size_of(pixels):
    return op.Gather(op.Shape(pixels), [1, 0])


@scripted
def _transposed(pixels):
    return op.Transpose(pixels, perm=[1, 0, 2])


@scripted
def _weighted_rows(pixels, first, weights):
    """Sums of runs of rows, for (K,) first rows and (run, K) whole weights."""
    last = op.Shape(pixels)[0] - 1
    factors = op.Unsqueeze(op.Cast(weights, to=INT32), [2, 3])
    total = op.Cast(op.Gather(pixels, first), to=INT32) * factors[0]
    for step in range(op.Shape(weights)[0] - 1):
        rows = op.Gather(pixels, op.Min(first + step + 1, last))
        total = total + op.Cast(rows, to=INT32) * op.Gather(factors, step + 1)
    return total


@scripted
def _resampled_rows(pixels, extent, count):
    """`count` rows from the first `extent`, which may end inside a row."""
    scale = op.Cast(op.Cast(extent, to=FLOAT), to=DOUBLE) / op.Cast(count, to=DOUBLE)
    reach = op.Max(scale, 1)
    centres = (op.Cast(op.Range(0, count, 1), to=DOUBLE) + 0.5) * scale
    first = op.Max(op.Cast(centres - reach + 0.5, to=INT64), 0)
    end = op.Min(op.Cast(centres + reach + 0.5, to=INT64), op.Shape(pixels)[0])
    rows = first + op.Unsqueeze(op.Range(0, op.ReduceMax(end - first, keepdims=0), 1), [1])
    distances = op.Abs((op.Cast(rows, to=DOUBLE) - centres + 0.5) * (1 / reach))
    weights = op.Max(1 - distances, 0) * op.Cast(rows < end, to=DOUBLE)
    weights = weights / op.ReduceSum(weights, [0]) * _ONE + 0.5
    return op.Cast((_weighted_rows(pixels, first, weights) + _HALF) / _ONE, to=BYTE)


@scripted
def _resized(pixels, extent, size):
    """Each pass rounds, so their order counts. It is that of Pillow 13."""
    lost = size_of(pixels) - size
    upright_first = lost[1] > op.Max(2 * lost[0], 0)
    if upright_first:
        pixels = _resampled_rows(pixels, extent[1], size[1])
    pixels = _transposed(_resampled_rows(_transposed(pixels), extent[0], size[0]))
    if op.Not(upright_first):
        pixels = _resampled_rows(pixels, extent[1], size[1])
    return pixels


@scripted
def _summed_rows(pixels, run):
    """The sum of each `run` rows, and how many rows it holds."""
    length = op.Shape(pixels)[0]
    first = op.Range(0, length, run)
    inside = first + op.Unsqueeze(op.Range(0, run, 1), [1]) < length
    return _weighted_rows(pixels, first, inside), op.Min(length - first, run)


@scripted
def _reduced(pixels, factors):
    """The means of blocks, as `Image.reduce` rounds them."""
    strips, heights = _summed_rows(pixels, factors[1])
    sums, widths = _summed_rows(_transposed(strips), factors[0])
    areas = op.Unsqueeze(op.Unsqueeze(widths, [1]) * heights, [2])
    shares = op.Cast(_MEAN_ONE / op.Cast(areas, to=FLOAT), to=INT64)
    means = (op.Cast(sums, to=INT64) + areas / 2) * shares / _MEAN_ONE
    return _transposed(op.Cast(means, to=BYTE))


@scripted
def _differ(size, other):
    return op.ReduceSum(op.Abs(size - other), keepdims=0) > 0


@scripted
def shrunk(image, sizes):
    """The image at the largest of (V, 2) sizes, unless it is smaller. Widths decide first."""
    own = size_of(image)
    ranks = op.Cast(sizes[:, 0] * _LONGEST + sizes[:, 1], to=DOUBLE)
    size = op.Gather(sizes, op.ArgMax(ranks, keepdims=0))
    if size[0] * _LONGEST + size[1] < own[0] * _LONGEST + own[1]:
        factors = op.Max(own / size / _REDUCING_GAP, 1)
        if _differ(factors, 1):
            image = _reduced(image, factors)
        image = _resized(image, op.Cast(own, to=DOUBLE) / op.Cast(factors, to=DOUBLE), size)
    return image


@scripted
def rendered(picture, size, mirrored, corner, canvas, side):
    """`View.render`, as float blocks of that side. A canvas may also cut the picture."""
    if _differ(size, size_of(picture)):
        picture = _resized(picture, op.Cast(size_of(picture), to=DOUBLE), size)
    if mirrored > 0:
        picture = op.Slice(picture, [-1], op.Unsqueeze(-1 - size[0], [0]), [1], [-1])
    pads = op.Concat(corner, canvas - size - corner, axis=0)
    padded = op.Pad(op.Cast(picture, to=FLOAT) - _MARGIN, pads, 0.0, [1, 0]) + _MARGIN
    lengths = op.Concat(canvas / side, op.Unsqueeze(side, [0]), [3], axis=0)
    return op.Reshape(padded, op.Gather(lengths, [1, 2, 0, 2, 3]))
