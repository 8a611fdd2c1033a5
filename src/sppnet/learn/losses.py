"""What the detection heads are trained toward."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from sppnet.features.patches import Patches
from sppnet.geometry.boxes import centres, iou, iou_and_giou, sizes
from sppnet.learn.dense import cell_centres
from sppnet.learn.heads import DetectionHeads, mixed_precision

_CORE = 0.5  # the share of an object's width and height whose cells predict it
_LEAST_CORE = 0.75  # its least radius in cells, which always reaches a cell's centre
_PROPOSED_WINDOWS = 32  # for each patch, from the dense head
_JITTERED_WINDOWS = 16  # for each patch, from the labels
_JITTER = 0.22
_MATCH = 0.4  # the IoU from which a window belongs to an object; scores grow from there
_BOX_WEIGHT = 2.0


@dataclass(frozen=True, eq=False)
class Targets:
    """The objects in a batch of patches, padded to the same number with empty boxes."""

    boxes: Tensor  # (N, G, 4) in cells
    labels: Tensor  # (N, G)
    weights: Tensor  # (N, G): larger for rare classes, 0 for padding and ignored objects
    ignored: Tensor  # (N, G) bool: neither object nor background


@dataclass(frozen=True, eq=False)
class _Assignment:
    """What each of a head's (N, K) answers should be."""

    objects: Tensor  # its object's place in Targets
    weights: Tensor  # of its box; 0 for background
    counted: Tensor  # whether its scores are trained


def detection_loss(heads: DetectionHeads, patches: Patches, targets: Targets) -> Tensor:
    with mixed_precision(patches):
        coarse, fine = heads.neck(patches)
        logits, boxes = heads.dense(coarse, patches.poses)
        cells = _assign_cells(patches, targets)
        windows = _sample_windows(logits, boxes, cells, targets)
        window_logits, refined = heads.pyramid(coarse, fine, windows, patches.poses)
    return _loss(logits, boxes, cells, targets, 0.0) + _loss(
        window_logits, refined, _assign_windows(windows, targets), targets, _MATCH
    )


def _loss(
    logits: Tensor, boxes: Tensor, assigned: _Assignment, targets: Targets, floor: float
) -> Tensor:
    """GIoU for boxes; scores are drawn toward the IoU reached, counted from `floor`."""
    patch, answer = assigned.weights.nonzero(as_tuple=True)
    objects, weights = assigned.objects[patch, answer], assigned.weights[patch, answer]
    overlap, generalised = iou_and_giou(boxes[patch, answer], targets.boxes[patch, objects])
    box_loss = ((1 - generalised) * weights).sum() / weights.sum().clamp_min(1)

    place = patch, answer, targets.labels[patch, objects]
    quality = ((overlap.detach() - floor) / (1 - floor)).clamp_min(0)
    wanted = torch.zeros_like(logits).index_put_(place, quality)
    # Answers that are already right are the vast majority, and would drown the rest.
    emphasis = (logits.sigmoid() - wanted).square() * assigned.counted[..., None]
    rarity = torch.ones_like(logits).index_put_(place, targets.weights[patch, objects])
    errors = binary_cross_entropy_with_logits(logits, wanted, rarity, reduction="none")
    return (errors * emphasis).sum() / max(4, len(weights) / 1.5) + _BOX_WEIGHT * box_loss


def _assign_cells(patches: Patches, targets: Targets) -> _Assignment:
    """A cell in the core of an object predicts it; in several cores, the one it is central to."""
    _, rows, columns, _ = patches.inside.shape
    inside = patches.inside.flatten(1) > 0
    points = cell_centres(rows, columns, inside.device).T[None, None]  # (1, 1, 2, cells)
    distance = (points - centres(targets.boxes)[..., None]).abs()  # (N, G, 2, cells)
    half = sizes(targets.boxes)[..., None] / 2
    radius = (distance / (half * _CORE).clamp_min(_LEAST_CORE)).square().sum(2)
    closeness = (-radius.clamp_max(2)).exp() * ((radius <= 1) & (targets.weights > 0)[..., None])
    closeness, objects = closeness.max(1)
    closeness = closeness * inside
    # Large objects have many cells, but should not count for that many times more.
    totals = torch.zeros_like(targets.weights).scatter_add_(1, objects, closeness)
    weights = closeness * (targets.weights * totals.clamp_min(1e-6).rsqrt()).gather(1, objects)
    within = (distance < half.clamp_min(0.5)).all(2)
    unknown = (within & targets.ignored[..., None]).any(1)
    return _Assignment(objects, weights, inside & ((weights > 0) | ~unknown))


def _assign_windows(windows: Tensor, targets: Targets) -> _Assignment:
    overlaps = iou(windows[:, :, None], targets.boxes[:, None])  # (N, K, G)
    best, objects = (overlaps * (targets.weights > 0)[:, None]).max(2)
    matched = best > _MATCH
    centre = centres(windows)[:, :, None]
    within = (
        (centre > targets.boxes[:, None, :, :2]) & (centre < targets.boxes[:, None, :, 2:])
    ).all(3)
    unknown = (within & targets.ignored[:, None]).any(2)
    return _Assignment(objects, matched * targets.weights.gather(1, objects), matched | ~unknown)


@torch.no_grad()
def _sample_windows(logits: Tensor, boxes: Tensor, cells: _Assignment, targets: Targets) -> Tensor:
    """The dense head's likelier boxes, and shaken copies of the true ones."""
    chances = logits.amax(2).sigmoid() + 0.3 * cells.weights / cells.weights.max().clamp_min(1e-6)
    count = min(_PROPOSED_WINDOWS, chances.shape[1])
    proposed = torch.multinomial(chances * cells.counted + 1e-12, count)
    chosen = torch.multinomial(targets.weights + 1e-12, _JITTERED_WINDOWS, replacement=True)
    true = targets.boxes.take_along_dim(chosen[..., None], 1)
    shake = torch.randn_like(true) * torch.rand_like(true[..., :1]) * _JITTER
    return torch.cat(
        [boxes.take_along_dim(proposed[..., None], 1), true + shake * sizes(true).repeat(1, 1, 2)],
        1,
    )
