"""`geometry.suppression` as a graph. Boxes, scores and labels are parallel, as in `Scored`."""

# mypy: allow-untyped-defs
# ONNX Script would read annotations as tensor types.

from sppnet.deploy.linking import FLOAT, INT32, op, scripted


@scripted
def descending(values):
    """The order of a stable sort."""
    _, order = op.TopK(values, op.Shape(values))
    return order


@scripted
def places_of(mask):
    return op.Reshape(op.NonZero(mask), [-1])


@scripted
def rows(boxes, scores, labels, which):
    return op.Gather(boxes, which), op.Gather(scores, which), op.Gather(labels, which)


@scripted
def suppress(boxes, scores, labels, overlap):
    count = op.Size(scores)
    if count > 0:
        boxes, scores, labels = rows(boxes, scores, labels, descending(scores))
        # Each class sees only its own boxes. Ranks, unlike scores, leave no ties to the runtime.
        ranks = op.Cast(op.Range(count, 0, -1), to=FLOAT)
        own = op.Cast(op.Unsqueeze(op.Unique(labels), [0, 2]) == labels, to=FLOAT) * ranks
        kept = op.NonMaxSuppression(op.Unsqueeze(boxes, [0]), own, count, overlap, 0.5)[:, 2]
        boxes, scores, labels = rows(boxes, scores, labels, op.Gather(kept, descending(-kept)))
    return boxes, scores, labels


@scripted
def _shared(a, b, low, high):
    """The (A, B) lengths that boxes share between two of their coordinates."""
    starts = op.Max(op.Unsqueeze(op.Gather(a, low, axis=1), [1]), op.Gather(b, low, axis=1))
    ends = op.Min(op.Unsqueeze(op.Gather(a, high, axis=1), [1]), op.Gather(b, high, axis=1))
    return op.Relu(ends - starts)


@scripted
def areas(boxes):
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


@scripted
def _iou(a, b):
    shared = _shared(a, b, 0, 2) * _shared(a, b, 1, 3)
    return shared / (op.Unsqueeze(areas(a), [1]) + areas(b) - shared)


@scripted
def merge_looks(boxes, scores, labels, looks, count, overlap):
    """`looks` says which of `count` each box is from. Every look has been through `suppress`."""
    leaders, totals, names = suppress(boxes, scores, labels, overlap)
    moves, totals = leaders * 0, totals * 0
    for look in range(count):
        own = places_of(looks == look)
        if op.Size(own) > 0:
            seen, sure, named = rows(boxes, scores, labels, own)
            same = (_iou(leaders, seen) > overlap) & (op.Unsqueeze(names, [1]) == named)
            matches = op.Cast(same, to=INT32)
            best = op.ArgMax(matches, axis=1, keepdims=0)
            found = op.Cast(op.ReduceMax(matches, [1], keepdims=0), to=FLOAT)
            weights = op.Gather(sure, best) * found
            moves = moves + op.Unsqueeze(weights, [1]) * (op.Gather(seen, best) - leaders)
            totals = totals + weights
    merged = leaders + moves / op.Unsqueeze(op.Max(totals, 1e-30), [1])
    means = totals / op.Cast(count, to=FLOAT)
    merged, means, names = rows(merged, means, names, descending(means))
    return merged, means, names
