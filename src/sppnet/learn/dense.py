"""The dense head: as in OverFeat, class scores and a box at every cell."""

import torch
from torch import Tensor, nn

from sppnet.learn.layers import Classifier, Output


class DenseHead(nn.Module):
    typical_size: Tensor  # of an object, in cells: where the boxes start from

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.classifier = Classifier(width, classes)
        self.reach = Output(width, 4)
        self.register_buffer("typical_size", torch.ones(()))

    def forward(self, coarse: Tensor, poses: Tensor) -> tuple[Tensor, Tensor]:
        """Logits (N, cells, classes) and boxes (N, cells, 4), in cells."""
        cells = coarse.flatten(1, 2)
        # A reach can be as low as -0.5, since a tiny object may miss its cell's centre.
        reach = self.reach(cells).float().clamp(-6, 6).exp() * ((self.typical_size + 1) / 2) - 0.5
        centres = cell_centres(coarse.shape[1], coarse.shape[2], coarse.device)
        boxes = torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], -1)
        return self.classifier(cells, poses), boxes


def cell_centres(rows: int, columns: int, device: torch.device) -> Tensor:
    """(rows * columns, 2) x, y, row by row."""
    x, y = torch.arange(columns, device=device), torch.arange(rows, device=device)
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), -1).flatten(0, 1) + 0.5
