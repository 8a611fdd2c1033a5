"""What each of OverFeat's windows should answer, and the loss that teaches it."""

import torch
from torch import Tensor

from sppnet.features.patches import Patches
from sppnet.geometry.boxes import centres, iou_and_giou, sizes
from sppnet.learn.losses import Targets
from sppnet.learn.sliding import SlidingHeads, window_centres

_LEAST_OVERLAP = 0.5
_WORST, _RANDOM = 3, 1  # negatives picked for each window that has an object
_LEAST_POSITIVES = 20  # a batch with fewer picks as many negatives as if it had these


def sliding_loss(heads: SlidingHeads, patches: Patches, targets: Targets, side: float) -> Tensor:
    """`side` is a window's, in cells."""
    logits, boxes = heads(patches)
    owners, weights, background = assigned(patches, targets, side)
    patch, window = weights.nonzero(as_tuple=True)
    objects, weights = owners[patch, window], weights[patch, window]
    labels, chances = targets.labels[patch, objects], logits.log_softmax(-1)
    found = boxes[patch, window, labels % boxes.shape[2]]  # a shared regressor has one box
    overlap, generalised = iou_and_giou(found, targets.boxes[patch, objects])
    # A class is learnt as far as its box is right, so that confidence speaks for both.
    right = overlap.detach()
    naming = -right * chances[patch, window, labels] - (1 - right) * chances[patch, window, -1]
    count = max(len(labels), _LEAST_POSITIVES)
    mistakes = picked(-chances[..., -1][background], count)
    return ((weights / weights.mean() * (naming + 1 - generalised)).sum() + mistakes.sum()) / count


@torch.no_grad()
def assigned(patches: Patches, targets: Targets, side: float) -> tuple[Tensor, Tensor, Tensor]:
    """For each (N, windows): its object, its weight, and whether it is background.

    A window takes the smallest object that it is centred on and overlaps by half. Overlap is the
    intersection, as a share of the most that the two shapes could have in common.
    """
    size = sizes(targets.boxes).clamp_min(1)[:, None]  # so that a tiny object has a window too
    apart = (window_centres(patches)[:, None] - centres(targets.boxes)[:, None]).abs()
    overlap = (((size + side) / 2 - apart) / size.clamp_max(side)).clamp(0, 1).prod(-1)
    off_centre, real = (2 * apart / size).amax(-1), (targets.weights > 0) | targets.ignored
    fits = (overlap >= _LEAST_OVERLAP) & (off_centre <= 1) & real[:, None]
    # Of objects that are equally small, the nearer.
    cost, owners = torch.where(fits, size.prod(-1) + off_centre, torch.inf).min(2)
    taken, inside = cost.isfinite(), patches.inside.flatten(1) > 0
    weights = (taken & inside) * (1.2 - off_centre.gather(2, owners[..., None])[..., 0])
    # Halfway between counting windows equally and counting objects equally.
    totals = torch.zeros_like(targets.weights).scatter_add_(1, owners, weights)
    shares = targets.weights * totals.clamp_min(1e-6).rsqrt()
    return owners, weights * shares.gather(1, owners), inside & ~taken


def picked(losses: Tensor, positives: int) -> Tensor:
    """The losses of the worst negatives, and of a few others at random."""
    ranked = losses.sort(descending=True).values
    worst, others = ranked[: _WORST * positives], ranked[_WORST * positives :]
    lots = torch.randperm(len(others), device=losses.device)[: _RANDOM * positives]
    return torch.cat([worst, others[lots]])
