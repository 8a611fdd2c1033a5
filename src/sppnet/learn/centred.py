"""A new output layer that trains well on whatever features it is given."""

import torch
from torch import Tensor, nn


class Centred(nn.Module):
    """A linear layer on standardised rows, which starts by answering its bias.

    Adam moves every weight by about its rate, so the logits would move in proportion to the number
    and size of the features: far too much for a pyramid. Here they move by about 1 at most.
    """

    def __init__(self, layer: nn.Linear, sample: Tensor, rate: float) -> None:
        super().__init__()
        self.layer = layer
        nn.init.zeros_(layer.weight)
        spread, mean = torch.std_mean(sample.float(), 0, correction=0)
        spread = spread + spread.mean() + 0.01 * mean.abs().mean() + 1e-6  # few rows can mislead
        self.mean = nn.Buffer(mean)
        self.scale = nn.Buffer(1 / (spread * rate * layer.in_features))

    def forward(self, rows: Tensor) -> Tensor:
        return self.layer((rows - self.mean) * self.scale)

    @torch.no_grad()
    def folded(self) -> nn.Linear:
        """The layer alone, changed to compute the same."""
        self.layer.weight.mul_(self.scale)
        self.layer.bias.sub_(self.layer.weight @ self.mean)
        return self.layer
