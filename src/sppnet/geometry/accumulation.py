"""OverFeat's greedy merging: boxes that agree become one, and their confidence adds up."""

from collections.abc import Sequence

import torch
from torch import Tensor

from sppnet.geometry.pairs import merged_groups
from sppnet.geometry.suppression import Scored, best_first, joined

_LEAST_WEIGHT = 1e-30  # so that boxes that score 0 still have a mean


def accumulate(found: Scored, overlap: float) -> Scored:
    """Merge the pair with the highest IoU, within each class, until none is above `overlap`.

    A merged box is the score-weighted mean of its members and scores their sum. Best first.
    """
    return best_first(_accumulated(found, overlap)[0])


def accumulate_looks(looks: Sequence[Scored], overlap: float, quorum: float) -> Scored:
    """One answer from several looks at an image, best first, with scores from 0 to 1.

    An object scores its sum in a mean look, over `quorum`. That levels off toward the score that
    suppression gives it, so one threshold serves both: only weakly supported boxes fall below it.
    """
    found = joined(looks)
    (boxes, sums, labels), groups = _accumulated(found, overlap)
    peaks = torch.zeros_like(sums)
    for look, some in zip(looks, groups.split([len(one.scores) for one in looks]), strict=True):
        peaks += torch.zeros_like(sums).scatter_reduce_(0, some, look.scores, "amax")
    support = sums / peaks.clamp_min(_LEAST_WEIGHT)
    return best_first(Scored(boxes, peaks / len(looks) * (support / quorum).tanh(), labels))


def _accumulated(found: Scored, overlap: float) -> tuple[Scored, Tensor]:
    """The merged boxes, and the place among them of each one found."""
    boxes, scores, labels = found
    weights = scores.double().clamp_min(_LEAST_WEIGHT)
    groups = torch.from_numpy(
        merged_groups(boxes.numpy(), weights.numpy(), labels.numpy(), overlap)
    )
    count = int(groups.max()) + 1 if len(groups) else 0
    sums = weights.new_zeros(count).index_add_(0, groups, weights)
    means = weights.new_zeros(count, 4).index_add_(0, groups, boxes * weights[:, None])
    means = (means / sums[:, None]).to(boxes.dtype)
    named = labels.new_zeros(count).scatter_(0, groups, labels)
    return Scored(means, sums.to(scores.dtype), named), groups
