"""The training loop."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn

from sppnet.learn.layers import Output
from sppnet.learn.muon import Muon

Model = TypeVar("Model", bound=nn.Module)

_WARM_UP = 0.05  # shares of the whole run
_AVERAGED = 0.05
_MOST_GRADIENT = 5.0


@dataclass(frozen=True)
class Rates:
    matrices: float = 0.04  # Muon, for hidden layers
    rest: float = 0.003  # AdamW
    decay: float = 0.07


class Trainer(Generic[Model]):
    """A run of a fixed number of steps, which may be taken in several stretches."""

    def __init__(self, model: Model, steps: int, rates: Rates) -> None:
        self.model, self.steps = model.train(), steps
        self.averaged = copy.deepcopy(model).eval().requires_grad_(False)  # the result so far
        self._weights: list[Tensor] = list(model.parameters())
        hidden = {
            layer.weight: None
            for layer in model.modules()
            if isinstance(layer, nn.Linear | nn.Conv2d) and not isinstance(layer, Output)
        }
        rest = [weight for weight in self._weights if weight not in hidden]
        self._optimisers = [
            Muon(list(hidden), rates.matrices, rates.decay),
            torch.optim.AdamW(rest, rates.rest, betas=(0.9, 0.99), weight_decay=0, fused=True),
        ]
        self._taken = 0

    def run(self, loss: Callable[[Model], Tensor], until: float = 1.0) -> Iterator[None]:
        """Train until that share of the run is done, yielding after each step."""
        averages: list[Tensor] = list(self.averaged.parameters())
        while self._taken < until * self.steps:
            done = self._taken / self.steps
            pace = min((done + 1 / self.steps) / _WARM_UP, 1 - done)
            for weight in self._weights:
                weight.grad = None
            loss(self.model).backward()
            nn.utils.clip_grad_norm_(self._weights, _MOST_GRADIENT, foreach=True)
            for optimiser in self._optimisers:
                optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * pace
                optimiser.step()
            with torch.no_grad():
                torch._foreach_lerp_(averages, self._weights, min(1, 1 / (_AVERAGED * self.steps)))
            self._taken += 1
            yield
