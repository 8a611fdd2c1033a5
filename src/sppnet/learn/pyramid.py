"""The pyramid head: as in SPP-net, it pools each window from shared maps to judge and refine it."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, max_pool2d, pad

from sppnet.geometry.boxes import around, centres, sizes
from sppnet.learn.layers import Classifier, Output
from sppnet.pooling import window_pool

_BINS = 8  # along each side of the window on the fine map
_COARSE_BINS = 2
_CONTEXT = 1.3  # the window's size over the box's
_LEAST_SIZE = 0.25  # cells
_EDGE_SPREAD = 0.15  # how far from its present place an edge is first sought, in window sides


class PyramidHead(nn.Module):
    def __init__(self, width: int, fine_width: int, hidden: int, classes: int) -> None:
        super().__init__()
        self.from_fine = nn.Linear(_BINS**2 * fine_width, hidden)
        self.from_coarse = nn.Linear(_COARSE_BINS**2 * width, hidden)
        self.norm = nn.LayerNorm(hidden)
        self.mix = nn.Linear(hidden, hidden)
        self.classifier = Classifier(hidden, classes)
        self.edges = EdgeFinder(fine_width, hidden)

    def forward(
        self, coarse: Tensor, fine: Tensor, boxes: Tensor, poses: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Logits (N, K, classes) and better boxes for (N, K, 4) boxes, in coarse cells."""
        limits = _extent(coarse, boxes).repeat(2)
        boxes = boxes.clamp(torch.zeros_like(limits), limits)
        centre, size = centres(boxes), sizes(boxes).clamp_min(_LEAST_SIZE)
        boxes = around(centre, size)
        bins = _pooled(fine, 2 * around(centre, size * _CONTEXT), _BINS)
        summary = _pooled(coarse, boxes, _COARSE_BINS)
        hidden = gelu(
            self.norm(self.from_fine(bins.flatten(2)) + self.from_coarse(summary.flatten(2)))
        )
        hidden = hidden + gelu(self.mix(hidden))
        moves = self.edges(bins.unflatten(2, (_BINS, _BINS)), hidden)
        return self.classifier(hidden, poses), boxes + moves * (size * _CONTEXT).repeat(1, 1, 2)


class EdgeFinder(nn.Module):
    """Finds each edge by sliding one small detector along the window's columns or rows.

    Sharing weights between positions takes far fewer examples than regressing from all bins.
    """

    def __init__(self, channels: int, hidden: int, width: int = 64) -> None:
        super().__init__()
        self.from_bins = nn.Linear(channels, channels)
        self.from_window = nn.Linear(hidden, channels)
        self.place = nn.Parameter(0.2 * torch.randn(_BINS, _BINS, channels))
        self.scans = nn.ModuleList(
            nn.Sequential(nn.Linear(3 * channels, width), nn.GELU(), Output(width, 4)) for _ in "xy"
        )

    def forward(self, bins: Tensor, hidden: Tensor) -> Tensor:
        """(N, K, rows, columns, C) to the (N, K, 4) moves of the edges, in window sides."""
        evidence = (
            (self.from_bins(bins) + self.place.to(bins.dtype)).flatten(0, 1).permute(0, 3, 1, 2)
        )
        context = self.from_window(hidden)[:, :, None]
        answers = []
        for strip_shape, scan in zip([(_BINS, 1), (1, _BINS)], self.scans, strict=True):
            # An object reaches as far as any bin of a strip shows it.
            strips = max_pool2d(evidence, strip_shape).permute(0, 2, 3, 1)
            strips = pad(gelu(strips.reshape(*bins.shape[:3], -1) + context), (0, 0, 1, 1))
            answers.append(
                scan(torch.cat([strips[:, :, :-2], strips[:, :, 1:-1], strips[:, :, 2:]], -1))
            )
        # Each is (N, K, strip, low or high edge, x or y).
        logits, nudges = torch.stack(answers, -1).float().chunk(2, -2)
        strip = (torch.arange(_BINS, device=bins.device) + 0.5) / _BINS - 0.5
        distance = (strip[:, None] - strip.new_tensor([-0.5, 0.5]) / _CONTEXT)[..., None]
        chances = (logits - (distance / _EDGE_SPREAD).square() / 2).softmax(2)
        return (chances * (distance + nudges / _BINS)).sum(2).flatten(2)


def _pooled(cells: Tensor, windows: Tensor, bins: int) -> Tensor:
    """(N, H, W, C) and (N, K, 4) to (N, K, bins * bins, C), reading zeros beyond the map."""
    # The margin keeps windows from being clipped, which would move their bins.
    count = len(cells)
    beyond = torch.maximum(-windows[..., :2], windows[..., 2:] - _extent(cells, windows))
    margin: Any = torch.sym_max(0, beyond.max().ceil().long().item())
    maps = pad(cells, (0, 0, *[margin] * 4)).permute(0, 3, 1, 2)
    index = torch.arange(count, device=cells.device)[:, None].expand(windows.shape[:2]).flatten()
    pooled = window_pool(
        maps, windows.flatten(0, 1) + margin, image_index=index, levels=(bins,), mode="area"
    )
    return pooled.unflatten(0, (count, -1))


def _extent(cells: Tensor, like: Tensor) -> Tensor:
    """A map's columns and rows. With `new_tensor`, an export would keep its example's."""
    return torch.tensor([cells.shape[2], cells.shape[1]], dtype=like.dtype, device=like.device)
