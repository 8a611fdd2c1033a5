"""The default detector's trainable part: the dense head proposes, the pyramid head verifies."""

from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn
from torchvision.ops import nms

from sppnet.features.patches import Layout, Patches
from sppnet.learn.dense import DenseHead
from sppnet.learn.layers import Projection
from sppnet.learn.neck import Neck
from sppnet.learn.pyramid import PyramidHead

_POSSIBLE, _LIKELY = 0.02, 0.2  # scores of the dense head
_PROPOSAL_OVERLAP = 0.8
_WINDOWS_AT_ONCE = 512
_EVERY_CELL = slice(None), slice(None)
_PYRAMID_SHARE = 0.7  # its weight in the geometric mean of the two heads' scores


@dataclass(frozen=True)
class HeadShape:
    width: int = 64
    fine_width: int = 32
    hidden: int = 96
    dropout: float = 0.4
    refinements: int = 2  # passes of the pyramid head over its own boxes
    long_shots: int = 100  # proposals verified beyond the likely ones, which have no limit


class DetectionHeads(nn.Module):
    def __init__(self, layout: Layout, classes: int, shape: HeadShape) -> None:
        super().__init__()
        self.layout, self.shape = layout, shape
        self.neck = Neck(layout, shape.width, shape.fine_width, shape.dropout)
        self.dense = DenseHead(shape.width, classes)
        self.pyramid = PyramidHead(shape.width, shape.fine_width, shape.hidden, classes)

    def calibrate(self, sample: list[list[Tensor]], typical_size: float) -> None:
        """Before training: fit to some views' maps and to an object's usual size in cells."""
        for projection, maps in zip(self.neck.projections, zip(*sample, strict=True), strict=True):
            cast(Projection, projection).calibrate(maps)
        self.dense.typical_size.fill_(typical_size)

    @torch.no_grad()
    def cell_scores(self, patch: Patches) -> Tensor:
        """The dense head's (rows, columns, classes) scores for a single patch."""
        with mixed_precision(patch):
            coarse, _ = self.neck(patch)
            return self.dense(coarse, patch.poses)[0][0].sigmoid().unflatten(0, coarse.shape[1:3])

    @torch.no_grad()
    def detect(
        self, patch: Patches, owned: tuple[slice, slice] = _EVERY_CELL, scenes: float = 1.0
    ) -> tuple[Tensor, Tensor]:
        """Candidate boxes (K, 4), in cells, and their scores (K, classes) for a single patch.

        Only the `owned` rows and columns propose. They cover as much as `scenes` usual images.
        """
        with mixed_precision(patch):
            coarse, fine = self.neck(patch)
            boxes, scores = self.propose(coarse, patch.poses, owned, scenes)
            for start in range(0, len(boxes), _WINDOWS_AT_ONCE):
                some = slice(start, start + _WINDOWS_AT_ONCE)
                for _ in range(self.shape.refinements):
                    logits, refined = self.pyramid(coarse, fine, boxes[None, some], patch.poses)
                    boxes[some] = refined[0]
                scores[some] = blended(scores[some], logits[0])
        return boxes, scores

    def propose(
        self,
        coarse: Tensor,
        poses: Tensor,
        owned: tuple[slice, slice] = _EVERY_CELL,
        scenes: float = 1.0,
    ) -> tuple[Tensor, Tensor]:
        """The dense head's boxes and scores that are worth verifying, best first."""
        logits, boxes = (
            part[0].unflatten(0, coarse.shape[1:3])[owned].flatten(0, 1)
            for part in self.dense(coarse, poses)
        )
        scores = logits.sigmoid()
        best = scores.amax(1)
        possible = (best >= _POSSIBLE).nonzero()[:, 0]
        proposals = possible[nms(boxes[possible], best[possible], _PROPOSAL_OVERLAP)]
        long_shots = (best[proposals] < _LIKELY).cumsum(0)
        proposals = proposals[long_shots <= round(self.shape.long_shots * scenes)]
        return boxes[proposals], scores[proposals]


def blended(dense_scores: Tensor, pyramid_logits: Tensor) -> Tensor:
    return dense_scores ** (1 - _PYRAMID_SHARE) * pyramid_logits.sigmoid() ** _PYRAMID_SHARE


def mixed_precision(patches: Patches) -> torch.autocast:
    """Products run in the patches' dtype; weights and boxes stay float32."""
    inside = patches.inside
    return torch.autocast(
        inside.device.type, torch.bfloat16, enabled=inside.dtype == torch.bfloat16
    )
