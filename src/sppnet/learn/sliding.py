"""OverFeat's heads: a window classifier and a box regressor that slide over frozen maps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from sppnet.features.patches import Layout, Patches
from sppnet.learn.dense import cell_centres
from sppnet.learn.heads import mixed_precision
from sppnet.learn.layers import Classifier, Output, Projection
from sppnet.nets import Level

_DILATIONS = (1, 2, 4)  # together they see 15 x 15 cells: a window
_BACKGROUND_LOGIT = 3.0


@dataclass(frozen=True)
class SlidingShape:
    classes: int
    per_class: bool = False  # whether each class has a last layer of its own in the regressor
    width: int = 64
    dropout: float = 0.4


class Tower(nn.Module):
    """Features of the window around each cell, from the last of a backbone's levels."""

    def __init__(self, levels: Sequence[Level], shape: SlidingShape) -> None:
        super().__init__()
        width, self._read = shape.width, slice(-len(levels), None)
        self.projections = nn.ModuleList(
            Projection(level.channels, width, shape.dropout) for level in levels
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in _DILATIONS)
        self.convs = nn.ModuleList(nn.Conv2d(width, width, 3, 1, d, d) for d in _DILATIONS)
        self.last = nn.LayerNorm(width)

    def calibrate(self, sample: Sequence[list[Tensor]]) -> None:
        levels = list(zip(*sample, strict=True))[self._read]
        for projection, maps in zip(self.projections, levels, strict=True):
            cast(Projection, projection).calibrate(maps)

    def forward(self, patches: Patches) -> Tensor:
        maps, resamplings = patches.maps[self._read], patches.resamplings[self._read]
        levels = zip(maps, self.projections, resamplings, strict=True)
        first, *others = (resample(project(cells)) for cells, project, resample in levels)
        hidden = sum(others, first)
        for norm, conv in zip(self.norms, self.convs, strict=True):
            seen = (gelu(norm(hidden)) * patches.inside).permute(0, 3, 1, 2)
            hidden = hidden + conv(seen).permute(0, 2, 3, 1)
        return gelu(self.last(hidden)).flatten(1, 2)


class SlidingHeads(nn.Module):
    typical_size: Tensor  # of an object, in cells: where the boxes start from

    def __init__(self, layout: Layout, shape: SlidingShape) -> None:
        super().__init__()
        self.layout, self.shape = layout, shape
        self.naming = Tower(layout.levels, shape)
        self.classifier = Classifier(shape.width, shape.classes + 1)
        # Top maps say what a thing is. Without them, boxes carry over better to unseen classes.
        self.placing = Tower(layout.levels[-1:], shape)
        self.regressor = Output(shape.width, 4 * (shape.classes if shape.per_class else 1))
        self.register_buffer("typical_size", torch.ones(()))

    def calibrate(self, sample: Sequence[list[Tensor]], typical_size: float) -> None:
        """Before training: fit to some views' maps and to an object's usual size in cells."""
        self.naming.calibrate(sample)
        self.placing.calibrate(sample)
        self.typical_size.fill_(typical_size)

    def forward(self, patches: Patches) -> tuple[Tensor, Tensor]:
        """Logits (N, windows, classes + 1), the background's last, and boxes in cells.

        Those are (N, windows, classes, 4), or (N, windows, 1, 4) if the regressor is shared.
        """
        with mixed_precision(patches):
            logits = self.classifier(self.naming(patches), patches.poses)
            edges = self.regressor(self.placing(patches)).float()
        logits[..., -1] += _BACKGROUND_LOGIT
        # A reach can be as low as -0.5, since a tiny object may miss its window's centre.
        reach = edges.unflatten(-1, (-1, 4)).clamp(-6, 6).exp() * (self.typical_size + 1) / 2 - 0.5
        centres = window_centres(patches)[:, None]
        return logits, torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], -1)


def window_centres(patches: Patches) -> Tensor:
    _, rows, columns, _ = patches.inside.shape
    return cell_centres(rows, columns, patches.inside.device)
