"""A classifier's graph: its layers in one trace, for the script in `sights`."""

import copy
import json
import math

import numpy as np
import torch
from onnxscript import ir
from torch import Tensor, nn

from sppnet.deploy.linking import IMAGE, RESULTS, linked
from sppnet.deploy.networks import Networks, as_input, example_blocks
from sppnet.deploy.sights import classification, table
from sppnet.deploy.tracing import traced
from sppnet.errors import InputError
from sppnet.nets import FullyConvolutional
from sppnet.tasks.classify.classifier import DENSE, SHORTLIST
from sppnet.tasks.classify.probe import ProbeClassifier, pyramid
from sppnet.tasks.classify.whole import NetClassifier

Exportable = ProbeClassifier | NetClassifier


def graph_of(model: Exportable, threshold: float | None) -> ir.Model:
    side, stride, classes = model.optics.side, model.optics.stride, len(model.classes)
    has_pyramid = isinstance(model, ProbeClassifier) or len(model.backbone.source.levels) > 1
    if model.views in DENSE and has_pyramid:
        raise InputError(f"views {model.views!r}: cannot be exported with a pyramid head")
    shortlisted = threshold is None and not model.multi_label
    least = 0 if shortlisted else model.threshold if threshold is None else threshold
    multiple = math.gcd(side, stride)
    settings = table(model.optics, model.views, model.scales) | {
        "multiple": multiple,
        "nothing": np.zeros((0, classes), np.float32),
        "multi_label": model.multi_label,
        "threshold": np.float32(least),
        "most": SHORTLIST if shortlisted else classes,
    }
    examples = [
        (
            example_blocks(*((side + n * stride) // multiple for n in steps), side=multiple),
            torch.tensor([0.0, 0, side, side]) + torch.linspace(0, stride, count)[:, None],
        )
        for *steps, count in ((3, 4, 5), (2, 1, 3))
    ]
    graph = linked(classification, IMAGE, RESULTS, settings, [traced(Scorer(model), *examples)])
    graph.metadata_props.update(
        threshold=str(float(least)), multi_label=json.dumps(model.multi_label), views=model.views
    )
    return graph


class Scorer(nn.Module):
    """A canvas and its windows to their logits and probabilities.

    With dense views there is one row: the best for each class, of every window.
    """

    def __init__(self, model: Exportable) -> None:
        super().__init__()
        self.model = model
        if isinstance(model, ProbeClassifier):
            self.networks, self.head = Networks(model.backbone), copy.deepcopy(model.head).cpu()
        else:
            self.net = model.backbone.source

    def forward(self, blocks: Tensor, windows: Tensor) -> tuple[Tensor, Tensor]:
        model, index = self.model, torch.zeros_like(windows[:, 0], dtype=torch.long)
        if isinstance(model, ProbeClassifier):
            maps = self.networks(blocks)
            logits = self.head(pyramid(model.backbone, maps, windows, index, model.levels))
            return logits, model.activated(logits)
        pixels = as_input(blocks, self.net.design.mean, self.net.design.std)
        if model.views in DENSE:
            logits = FullyConvolutional(self.net, model.views == "dense")(pixels)
            return logits, model.activated(logits).amax((2, 3))
        logits = self.net.score_windows(self.net.trunk(pixels), windows, index)
        return logits, model.activated(logits)
