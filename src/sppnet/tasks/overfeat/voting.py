"""From every window's class scores and box to one answer for each task."""

from collections.abc import Sequence

import torch
from torch import Tensor

from sppnet.geometry.accumulation import accumulate
from sppnet.geometry.suppression import Scored, joined
from sppnet.tasks.overfeat.recogniser import Look

TOP_CLASSES = 5  # the paper's k
AGREEMENT = 0.6  # and its t, as the IoU above which two boxes are merged

_LEAST_SCORE = 0.02  # of a window, in detection
_LEAST_SHARE = 0.02  # of its class's best score, in localisation


def class_scores(confidences: Sequence[Tensor]) -> Tensor:
    """Each class's best window at each scale, averaged."""
    return torch.stack([scores.amax(0) for scores in confidences]).mean(0)


def guesses(
    looks: Sequence[Look],
    confidences: Sequence[Tensor],
    top: int = TOP_CLASSES,
    agreement: float = AGREEMENT,
) -> Scored:
    """Each scale's likeliest classes, with their boxes accumulated. The scores add up to 1."""
    votes = []
    for look, scores in zip(looks, confidences, strict=True):
        peaks, likeliest = scores.amax(0).topk(min(top, scores.shape[1]))
        windows, places = (scores[:, likeliest] >= _LEAST_SHARE * peaks).nonzero(as_tuple=True)
        votes.append(_votes(look, scores, windows, likeliest[places]))
    found = accumulate(joined(votes), agreement)
    return found._replace(scores=found.scores / found.scores.sum())


def objects(looks: Sequence[Look]) -> Scored:
    """The box of each window that may show an object, before any merging."""
    return joined(
        [_votes(look, look.chances, *(look.chances >= _LEAST_SCORE).nonzero().T) for look in looks]
    )


def _votes(look: Look, scores: Tensor, windows: Tensor, labels: Tensor) -> Scored:
    found = Scored(look.boxes_of(windows, labels), scores[windows, labels], labels)
    return found.rows((found.boxes[:, 2:] > found.boxes[:, :2]).all(1))
