"""Reducing overlapping boxes to one for each object."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.ops import batched_nms, box_iou

_ROWS_AT_ONCE = 256


class Scored(NamedTuple):
    boxes: Tensor  # (K, 4)
    scores: Tensor  # (K,)
    labels: Tensor  # (K,)


def suppress(found: Scored, overlap: float) -> Scored:
    """Greedy suppression within each class; the survivors come best first."""
    kept = batched_nms(*found, overlap)
    return Scored(*(part[kept] for part in found))


def merge_looks(looks: Sequence[Scored], overlap: float) -> Scored:
    """One answer from several looks at an image, best first.

    An object's score is the mean of its scores, 0 in a look that missed it, and its box is the
    score-weighted mean of its boxes.
    """
    looks = [suppress(look, overlap) for look in looks]
    if len(looks) == 1:
        return looks[0]
    leaders = suppress(Scored(*map(torch.cat, zip(*looks, strict=True))), overlap)
    boxes, totals = torch.zeros_like(leaders.boxes), torch.zeros_like(leaders.scores)
    for look in looks:
        for start in range(0, len(totals) if len(look.scores) else 0, _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            same = box_iou(leaders.boxes[rows], look.boxes) > overlap
            same &= leaders.labels[rows, None] == look.labels
            scores, best = (same * look.scores).max(1)
            boxes[rows] += scores[:, None] * look.boxes[best]
            totals[rows] += scores
    order = totals.argsort(descending=True, stable=True)
    return Scored(
        (boxes / totals[:, None])[order], totals[order] / len(looks), leaders.labels[order]
    )
