"""Turning margins into scores, and choosing the threshold, from detections in known images."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from sppnet.data import Detections, LabelSet
from sppnet.metrics import best_threshold
from sppnet.metrics.matching import HIT, IGNORED, IOU_THRESHOLDS, match
from sppnet.tasks.detect_spp.examples import Example
from sppnet.tasks.detect_spp.model import SppDetector

USUAL_CALIBRATION = (4.0, 0.0)
_SLOPES = (1.0, 8.0)  # a steeper one would round the best scores to 1, and lose their order


def judge(
    model: SppDetector, labels: LabelSet, examples: Sequence[Example]
) -> tuple[LabelSet, list[Detections]]:
    """Set the model's calibration and threshold. Returns the images' labels and results."""
    truth, results = replace(labels, images=tuple(example.image for example in examples)), []
    for example in examples:
        windows = model.place(example.proposals, (example.image.width, example.image.height))
        results.append(model.merged(example.image.path, [model.margins(windows, example.maps)]))
    matches = match(truth, results, IOU_THRESHOLDS[:1]).values()
    margins = np.concatenate([found.scores for found in matches])
    outcomes = np.concatenate([found.outcomes[:, 0] for found in matches])
    counted = outcomes != IGNORED
    model.calibration = platt(margins[counted], outcomes[counted] == HIT)
    results = [replace(r, scores=model.scores(torch.from_numpy(r.scores)).numpy()) for r in results]
    model.threshold = best_threshold(truth, results)
    return truth, results


def platt(margins: np.ndarray, hit: np.ndarray) -> tuple[float, float]:
    """The slope and offset of the logit of being a hit. A weak prior covers for few of them."""
    inputs, targets = torch.from_numpy(margins).double(), torch.from_numpy(hit).double()
    usual = torch.tensor(USUAL_CALIBRATION, dtype=torch.float64)
    line = usual.clone().requires_grad_()
    optimiser = torch.optim.LBFGS([line], max_iter=50, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        logits = line[0].clamp(*_SLOPES) * inputs + line[1]
        total = binary_cross_entropy_with_logits(logits, targets, reduction="sum")
        total = total + (line - usual).square().sum() / 2
        total.backward()
        return total

    optimiser.step(loss)
    slope, offset = line.tolist()
    return float(np.clip(slope, *_SLOPES)), offset
