"""The papers' way to train: a steady learning rate that falls in steps."""

import math
from dataclasses import dataclass, field
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from sppnet.nets.papers import centre

_PATIENCE = 0.15  # shares of the whole run
_EARLIEST = 0.5


@dataclass
class Descent:
    """SGD with momentum, or AdamW if `adaptive`."""

    averaged: ClassVar[float] = 0

    rate: float
    momentum: float
    decay: float
    factor: float  # by which the rate is multiplied at each fall
    falls: tuple[float, ...]  # the shares of the run after which it does; at the latest, if:
    on_plateaus: bool = False
    adaptive: bool = False
    judged: list[tuple[float, ...]] = field(default_factory=list)  # share done, then errors

    def optimisers(self, model: nn.Module) -> list[Optimizer]:
        weights, shared = model.parameters(), {"weight_decay": self.decay, "fused": True}
        if self.adaptive:
            return [torch.optim.AdamW(weights, self.rate, **shared)]  # type: ignore[arg-type]
        return [torch.optim.SGD(weights, self.rate, self.momentum, **shared)]  # type: ignore[arg-type]

    def pace(self, done: float) -> float:
        return self.factor ** sum(done >= fall for fall in self.fallen())

    def adjust(self, weights: list[Tensor]) -> None:
        """Under SGD, filters keep the zero sum that the papers' networks start with here."""
        for weight in () if self.adaptive else weights[1:]:
            if weight.dim() > 1 and weight.grad is not None:
                centre(weight.grad)

    def fallen(self) -> list[float]:
        """`falls`, each brought forward to a plateau if there was one before it.

        A plateau is a stretch in which none of the errors has been lower than ever. A few
        held-back images are a noisy judge, so the first half of the run has none.
        """
        falls, least, since = list(self.falls), [math.inf], 0.0
        for done, *errors in self.judged if self.on_plateaus else ():
            since = max([since, *(fall for fall in falls if fall <= done)])
            lowered = list(map(min, errors, least * len(errors)))
            if lowered != least:
                least, since = lowered, done
            coming = [place for place, fall in enumerate(falls) if fall > done]
            if coming and done >= _EARLIEST and done - since >= _PATIENCE:
                falls[coming[0]] = done
        return falls
