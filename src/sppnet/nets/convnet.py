"""A whole classification network: a trunk, a pooling, and a head that reads the pooled bins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import timm
import torch
from torch import Tensor, nn

from sppnet.errors import InputError
from sppnet.nets.halves import halves
from sppnet.nets.hub import fetching
from sppnet.nets.papers import PLANS, fully_connected, initialise, narrowed, paper_trunk
from sppnet.nets.pretrained import known
from sppnet.nets.tracing import grids_by_width, trace
from sppnet.pooling import SpatialPyramidPool, WindowPool


@dataclass(frozen=True)
class Design:
    """All that it takes to build a network again, but for its weights."""

    architecture: str  # one of `PLANS`, or timm's
    classes: int
    side: int  # of the square images that it is made for
    mean: tuple[float, ...]  # of each colour, with pixels from 0 to 1
    std: tuple[float, ...]
    levels: tuple[int, ...] | None = None  # a pyramid, in place of its own fixed-size pooling
    width: float = 1.0  # the share of a paper's filters and hidden units that it has


class ConvNet(nn.Module):
    """(N, 3, H, W) normalised pixels to (N, classes) logits.

    At the size that a fixed-size head is made for, its pooling equals a pyramid of one level. So
    every network here takes any size, and can answer for windows of its maps.
    """

    def __init__(self, design: Design, model: nn.Module | None = None) -> None:
        """`model` is a timm network to take the weights of; without it they are random."""
        super().__init__()
        self.design = design
        self.trunk: nn.Module
        if plan := PLANS.get(design.architecture):
            self.trunk, bins, mode = paper_trunk(plan, design.width), plan.bins, "max"
            head, hidden = None, tuple(narrowed(units, design.width) for units in plan.hidden)
        else:
            model = model or timm.create_model(
                known(design.architecture), num_classes=design.classes
            )
            (self.trunk, head, bins, mode), hidden = halves(model, design.side), ()
        with torch.no_grad():
            maps, calls = trace(self.trunk.eval(), torch.zeros(1, 3, design.side, design.side))
        self.channels, self.cells = maps.shape[1:3]  # `cells` along a side, for its own size
        grids = grids_by_width(calls, design.side)
        if self.cells not in grids:
            raise InputError("the stride of its maps could not be traced")
        self.grid, self.stride = grids[self.cells], int(grids[self.cells].stride)
        self.levels = design.levels or (bins,)
        # Exact means suit windows best. A single level of several bins must also slide, on cells.
        exact = mode == "avg" and (len(self.levels) > 1 or self.levels == (1,))
        self.pool = SpatialPyramidPool(self.levels, "area" if exact else mode)
        self._windows = WindowPool(self.levels, self.pool.mode)
        if head is None or design.levels:
            head = fully_connected(self.channels * self.pool.bins, hidden, design.classes)
        self.head = head
        if plan:
            initialise(self, plan)
        self.train()

    def forward(self, pixels: Tensor) -> Tensor:
        return self.head(self.pool(self.trunk(pixels)))

    def score_windows(self, maps: Tensor, windows: Tensor, image_index: Tensor) -> Tensor:
        """Logits for (K, 4) windows in pixels, from the cells that a crop of each would have."""
        cells = windows / self.stride
        cells[:, 2:] += self.cells - self.design.side / self.stride
        if self._windows.mode != "area":
            cells = (cells + 0.5).floor()
        return self.head(self._windows(maps, cells, image_index))


def network(
    name: str,
    classes: int | None = None,
    *,
    levels: Sequence[int] | None = None,
    width: float = 1.0,
    pretrained: bool = False,
) -> ConvNet:
    """One of the papers' networks, or any timm CNN.

    Args:
        name: "zf5", "convnet5", "overfeat5", "overfeat7", "overfeat-fast", "overfeat-accurate",
            or a timm name.
        classes: how many; 1,000, or as many as a timm network comes with, by default.
        levels: a pyramid such as (6, 3, 2, 1), in place of the network's own fixed-size head.
        width: the share of a paper's filters and hidden units to keep.
        pretrained: whether to fetch a timm network's weights. A new head starts from random ones.
    """
    pyramid = None if levels is None else tuple(levels)
    if not 0 < width <= 4 or pyramid == ():
        raise InputError(f"{name}: needs a width above 0 and up to 4, and at least one level")
    if plan := PLANS.get(name):
        if pretrained:
            raise InputError(f"{name}: has no pretrained weights")
        mean, std = (plan.mean / 255,) * 3, (plan.std / 255,) * 3
        return ConvNet(Design(name, classes or 1000, plan.side, mean, std, pyramid, width))
    if width != 1:
        raise InputError(f"{name}: only the papers' networks can be narrowed")
    with fetching(name, weights=pretrained) as source:
        model: Any = timm.create_model(source, pretrained, num_classes=classes)
        config = model.pretrained_cfg
        statistics = tuple(config["mean"]), tuple(config["std"])
        side = config["input_size"][-1]
        design = Design(config["architecture"], model.num_classes, side, *statistics)
        return ConvNet(replace(design, levels=pyramid), model)
