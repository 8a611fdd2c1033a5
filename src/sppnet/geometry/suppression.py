"""Reducing overlapping boxes to one for each object."""

import torch
from torch import Tensor
from torchvision.ops import batched_nms, box_iou

_ROWS_AT_ONCE = 256


def suppress(
    boxes: Tensor, scores: Tensor, labels: Tensor, overlap: float, *, agreement: float = 1.0
) -> tuple[Tensor, Tensor, Tensor]:
    """Greedy suppression within each class, best first.

    Each survivor becomes the score-weighted mean of the boxes of its class whose IoU with it is
    above `agreement`.
    """
    kept = batched_nms(boxes, scores, labels, overlap)
    merged = boxes[kept]
    if agreement < 1:
        for rows in torch.arange(len(kept)).split(_ROWS_AT_ONCE):
            agrees = (box_iou(merged[rows], boxes) > agreement) & (
                labels[kept[rows], None] == labels
            )
            weights = agrees * scores.square()
            merged[rows] = weights @ boxes / weights.sum(1, keepdim=True)
    return merged, scores[kept], labels[kept]
