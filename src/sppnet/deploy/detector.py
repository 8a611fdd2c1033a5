"""The default detector's graph: its layers in two traces, for the script in `looks`."""

import copy

import numpy as np
import torch
from onnxscript import ir
from torch import Tensor, nn

from sppnet.deploy.linking import FLOAT, IMAGE, RESULTS, linked
from sppnet.deploy.looks import detections
from sppnet.deploy.networks import Networks, example_blocks
from sppnet.deploy.tracing import traced
from sppnet.errors import InputError
from sppnet.features.patches import Layout, Patches, Resampling
from sppnet.features.views import MIRRORED
from sppnet.learn.heads import DetectionHeads, blended
from sppnet.tasks.detect.model import PresetDetector


def graph_of(model: PresetDetector, threshold: float | None) -> ir.Model:
    turns, zooms = zip(*model.looks, strict=True)
    if model.merge != "nms":
        raise InputError(f"merge {model.merge!r}: cannot be exported; only 'nms' can")
    if model.tiling or not set(turns) <= {0, MIRRORED}:
        raise InputError("a detector that is set to tile or rotate its images cannot be exported")
    heads, multiple = copy.deepcopy(model.heads).cpu(), model.backbone.multiple
    grid, least = heads.layout.grid, model.threshold if threshold is None else threshold
    settings = {
        "working_side": float(model.scale.side),
        "fixed_zoom": float(model.zoom or model.scale.fixed_zoom or 0),
        "turns": turns,
        "zooms": np.array(zooms, float),
        "multiple": multiple,
        "stride": np.float32(grid.stride),
        "origin": np.float32(grid.origin),
        "refinements": heads.shape.refinements,
        "overlap": np.float32(model.overlap),
        "threshold": np.float32(least),
    }
    proposer, poses = Proposer(Networks(model.backbone), heads), torch.tensor([MIRRORED])
    canvases = [(example_blocks(*size, side=multiple), poses) for size in ((3, 5), (4, 2))]
    asked = []
    for count, canvas in enumerate(canvases, 7):
        coarse, fine, _, _ = proposer(*canvas)
        boxes = torch.tensor([0, 0, 2, 3]) + torch.arange(count)[:, None] / 4
        asked.append((coarse, fine, boxes, torch.ones(count, len(model.classes)), poses))
    called = traced(proposer, *canvases), traced(Verifier(heads), *asked)
    graph = linked(detections, IMAGE, {"boxes": (FLOAT, ("found", 4)), **RESULTS}, settings, called)
    graph.metadata_props["threshold"] = str(float(least))
    return graph


class Proposer(nn.Module):
    """A canvas to the neck's two maps, and the dense head's boxes and scores."""

    def __init__(self, networks: Networks, heads: DetectionHeads) -> None:
        super().__init__()
        self.networks, self.heads = networks, heads

    def forward(self, blocks: Tensor, poses: Tensor) -> tuple[Tensor, ...]:
        canvas = [blocks.size(axis) * blocks.size(axis + 1) for axis in (0, 2)]
        patch = whole(self.heads.layout, self.networks(blocks), canvas, poses)
        coarse, fine = self.heads.neck(patch)
        return coarse, fine, *self.heads.propose(coarse, poses)


class Verifier(nn.Module):
    """One pass of the pyramid head."""

    def __init__(self, heads: DetectionHeads) -> None:
        super().__init__()
        self.pyramid = heads.pyramid

    def forward(
        self, coarse: Tensor, fine: Tensor, boxes: Tensor, scores: Tensor, poses: Tensor
    ) -> tuple[Tensor, Tensor]:
        logits, refined = self.pyramid(coarse, fine, boxes[None], poses)
        return refined[0], blended(scores, logits[0])


def whole(layout: Layout, maps: list[Tensor], canvas: list[int], poses: Tensor) -> Patches:
    """`patches.whole` with no NumPy, for a canvas of this height and width."""

    def positions(length: int, per_cell: int) -> Tensor:
        cells = (torch.arange(length // int(layout.stride) * per_cell) + 0.5) / per_cell
        return cells * layout.stride + layout.grid.origin

    resamplings = []
    for cells, level, fine in zip(maps, layout.levels, layout.fine, strict=True):
        weights = []
        for length, count in zip(canvas, cells.shape[2:], strict=True):
            index = (positions(length, 1 + fine) - level.grid.offset) / level.grid.stride
            distances = index.clamp(0, count - 1)[None, :, None] - torch.arange(count)
            weights.append((1 - distances.abs()).relu())
        resamplings.append(Resampling(*weights))
    down, across = ((positions(n, 1) > 0) & (positions(n, 1) < n) for n in canvas)
    inside = (down[:, None] & across).float()[None, :, :, None]
    return Patches([cells.permute(0, 2, 3, 1) for cells in maps], resamplings, inside, poses)
