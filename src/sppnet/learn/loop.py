"""The training loop."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar, Generic, Protocol, TypeVar

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from sppnet.learn.layers import Output
from sppnet.learn.muon import Muon
from sppnet.learn.team import ALONE, Team

Model = TypeVar("Model", bound=nn.Module)

_WARM_UP = 0.05  # a share of the whole run
_MOST_GRADIENT = 5.0


class Method(Protocol):
    """How weights follow their gradients."""

    averaged: ClassVar[float]  # the share of the run whose weights make the result; 0 for the last

    def optimisers(self, model: nn.Module) -> list[Optimizer]: ...

    def pace(self, done: float) -> float:
        """The share of the full learning rate, once that share of the run is done."""

    def adjust(self, weights: list[Tensor]) -> None:
        """Change the gradients, before they are clipped."""


@dataclass(frozen=True)
class Rates:
    """Our own heads' method."""

    averaged: ClassVar[float] = 0.05

    matrices: float = 0.04  # Muon, for hidden layers
    rest: float = 0.003  # AdamW
    decay: float = 0.07

    def optimisers(self, model: nn.Module) -> list[Optimizer]:
        hidden = {
            layer.weight: None
            for layer in model.modules()
            if isinstance(layer, nn.Linear | nn.Conv2d) and not isinstance(layer, Output)
        }
        rest = [weight for weight in model.parameters() if weight not in hidden]
        return [
            Muon(list(hidden), self.matrices, self.decay),
            torch.optim.AdamW(rest, self.rest, betas=(0.9, 0.99), weight_decay=0, fused=True),
        ]

    def pace(self, done: float) -> float:
        return 1 - done

    def adjust(self, weights: list[Tensor]) -> None:
        pass


class Trainer(Generic[Model]):
    """A run of a fixed number of steps, which may be taken in several stretches."""

    def __init__(self, model: Model, steps: int, method: Method, team: Team = ALONE) -> None:
        self.model, self.steps, self.method, self.team = model.train(), steps, method, team
        self.averaged = model  # the result so far
        if method.averaged:
            self.averaged = copy.deepcopy(model).eval().requires_grad_(False)
        self.taken = 0
        self._weights: list[Tensor] = list(model.parameters())
        self._optimisers = method.optimisers(model)
        self.loss = self._weights[0].new_zeros(())  # of the latest step

    def run(
        self, loss: Callable[[Model], Tensor | Iterable[Tensor]], until: float = 1.0
    ) -> Iterator[None]:
        """Train until that share of the run is done, yielding after each step.

        A loss may come as terms to be summed, of which only one is in memory at a time.
        """
        averages: list[Tensor] = list(self.averaged.parameters())
        while self.taken < until * self.steps:
            done = self.taken / self.steps
            pace = min((done + 1 / self.steps) / _WARM_UP, self.method.pace(done))
            self._differentiate(loss)
            self.method.adjust(self._weights)
            nn.utils.clip_grad_norm_(self._weights, _MOST_GRADIENT, foreach=True)
            for optimiser in self._optimisers:
                optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * pace
                optimiser.step()
            if self.method.averaged:
                share = min(1, 1 / (self.method.averaged * self.steps))
                with torch.no_grad():
                    torch._foreach_lerp_(averages, self._weights, share)
            self.taken += 1
            yield

    def _differentiate(self, loss: Callable[[Model], Tensor | Iterable[Tensor]]) -> None:
        for weight in self._weights:
            weight.grad = None
        terms, self.loss = loss(self.model), torch.zeros_like(self.loss)
        for term in [terms] if isinstance(terms, Tensor) else terms:
            term.backward()
            self.loss += term.detach().reshape(())
        if self.team.size > 1:
            shared = [buffer for buffer in self.model.buffers() if buffer.is_floating_point()]
            for weight in self._weights:
                if weight.grad is None:  # a step may have no term for this process
                    weight.grad = torch.zeros_like(weight)
                shared.append(weight.grad)
            self.team.average([self.loss, *shared])

    def state(self) -> dict[str, Tensor]:
        """All that `restore` needs to go on from here."""
        state = self._modules().state_dict() | {"taken": torch.tensor(self.taken)}
        for number, optimiser in enumerate(self._optimisers):
            for place, kept in optimiser.state_dict()["state"].items():
                state |= {f"optimiser.{number}.{place}.{name}": kept[name] for name in kept}
        return state

    def restore(self, state: Mapping[str, Tensor]) -> None:
        modules = self._modules()
        modules.load_state_dict({name: state[name] for name in modules.state_dict()})
        self.taken = int(state["taken"])
        for number, optimiser in enumerate(self._optimisers):
            weights, kept = optimiser.param_groups[0]["params"], dict[int, dict[str, Tensor]]()
            for key, tensor in state.items():
                if key.startswith(f"optimiser.{number}."):
                    place, name = key.split(".")[2:]
                    if tensor.dim():  # fused optimisers take it to be laid out as its weight is
                        tensor = torch.empty_like(weights[int(place)]).copy_(tensor)
                    kept.setdefault(int(place), {})[name] = tensor
            optimiser.load_state_dict(optimiser.state_dict() | {"state": kept})

    def _modules(self) -> nn.Module:
        both = {"model": self.model, "averaged": self.averaged}
        return nn.ModuleDict(both if self.method.averaged else {"model": self.model})
