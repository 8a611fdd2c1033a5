"""Turning a classifier's scores into probabilities that come true as often as they say."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional


@dataclass(frozen=True)
class Calibration:
    """Logits are `slope * scores + shift`."""

    slope: float
    shift: float
    loss: float  # the cross-entropy that is left


def calibrate(scores: np.ndarray, targets: np.ndarray, multi_label: bool) -> Calibration:
    """Fit to (N, classes) scores of images that were not learnt from.

    A target of 0.5 in a multi-label set is unknown. As in Platt's method, targets are softened by
    one imagined mistake, or a set with no mistakes would claim certainty.
    """
    x, y = torch.tensor(scores, dtype=torch.float32), torch.tensor(targets, dtype=torch.float32)
    doubt = 1 / (len(y) + 2)
    soft = y * (1 - doubt) + doubt * (1 - y) / (1 if multi_label else max(1, y.shape[1] - 1))
    line = torch.tensor([2.0, -3.0 * multi_label], requires_grad=True)  # log slope, shift
    optimiser = torch.optim.LBFGS(
        [line], max_iter=30, tolerance_change=1e-5, line_search_fn="strong_wolfe"
    )

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        logits = line[0].clamp(-5, 6).exp() * x
        if multi_label:
            value = functional.binary_cross_entropy_with_logits(logits + line[1], soft, y != 0.5)
        else:
            value = functional.cross_entropy(logits, soft)
        value.backward()
        return value.detach()

    optimiser.step(loss)
    return Calibration(line[0].clamp(-5, 6).exp().item(), line[1].item(), loss().item())
