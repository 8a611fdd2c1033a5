"""Reducing overlapping boxes to one for each object, in time near-linear in their number."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from sppnet.geometry.neighbours import first_overlapping


class Scored(NamedTuple):
    boxes: Tensor  # (K, 4)
    scores: Tensor  # (K,)
    labels: Tensor  # (K,)

    def rows(self, which: Tensor) -> "Scored":
        return Scored(*(part[which] for part in self))


def joined(parts: Sequence[Scored]) -> Scored:
    return Scored(*map(torch.cat, zip(*parts, strict=True)))


def suppress(found: Scored, overlap: float) -> Scored:
    """Greedy suppression within each class; the survivors come best first."""
    found = best_first(found)
    return found.rows(_first_overlapping(found, overlap) < 0)


def merge_looks(looks: Sequence[Scored], overlap: float) -> Scored:
    """One answer from several looks at an image, best first.

    An object's score is the mean of its scores, 0 in a look that missed it, and its box is the
    score-weighted mean of its boxes.
    """
    looks = [suppress(look, overlap) for look in looks]
    if len(looks) == 1:
        return looks[0]
    leaders = suppress(joined(looks), overlap)
    moves, totals = torch.zeros_like(leaders.boxes), torch.zeros_like(leaders.scores)
    for look in looks:
        both, count = joined([look, leaders]), len(look.scores)
        best = _first_overlapping(both, overlap, count)[count:]
        scores = both.scores[best] * (best >= 0)
        moves += scores[:, None] * (both.boxes[best] - leaders.boxes)
        totals += scores
    boxes = leaders.boxes + moves / totals[:, None].clamp_min(1e-30)
    return best_first(Scored(boxes, totals / len(looks), leaders.labels))


def best_first(found: Scored) -> Scored:
    return found.rows(found.scores.argsort(descending=True, stable=True))


def _first_overlapping(found: Scored, overlap: float, filed: int | None = None) -> Tensor:
    boxes, labels = found.boxes.float().numpy(force=True), found.labels.numpy(force=True)
    return torch.from_numpy(first_overlapping(boxes, labels, overlap, filed)).to(found.boxes.device)
