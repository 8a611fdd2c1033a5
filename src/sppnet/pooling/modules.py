"""The pooling functions as layers whose output feeds `nn.Linear`."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sppnet.pooling.functional import pyramid_pool, window_pool
from sppnet.pooling.levels import Levels, count_bins, level_sides, pair_up
from sppnet.pooling.options import check_options


class _Pyramid(nn.Module):
    def __init__(self, levels: Levels, mode: str, rule: str) -> None:
        super().__init__()
        sides = level_sides(levels)
        check_options(mode, rule)
        self.levels = pair_up(sides)
        self.mode = mode
        self.rule = rule
        self.bins = count_bins(sides)

    def extra_repr(self) -> str:
        return f"levels={self.levels}, mode={self.mode!r}, rule={self.rule!r}"

    def _flatten(self, pooled: Tensor) -> Tensor:
        """(K, bins, C) to (K, C * bins), ordered by level, channel, row and column."""
        grids = pooled.split([rows * columns for rows, columns in self.levels], dim=1)
        return torch.cat([grid.transpose(1, 2).flatten(1) for grid in grids], dim=1)


class SpatialPyramidPool(_Pyramid):
    """`pyramid_pool` as a layer: maps of any size to (N, C * bins)."""

    def __init__(
        self, levels: Levels = (6, 3, 2, 1), mode: str = "max", rule: str = "adaptive"
    ) -> None:
        super().__init__(levels, mode, rule)

    def forward(self, maps: Tensor | Sequence[Tensor]) -> Tensor:
        return self._flatten(pyramid_pool(maps, levels=self.levels, mode=self.mode, rule=self.rule))


class WindowPool(_Pyramid):
    """`window_pool` as a layer: maps and K windows to (K, C * bins)."""

    def __init__(self, levels: Levels = (6, 3, 2, 1), mode: str = "max") -> None:
        super().__init__(levels, mode, "adaptive")

    def forward(
        self, maps: Tensor | Sequence[Tensor], windows: Tensor, image_index: Tensor | None = None
    ) -> Tensor:
        return self._flatten(
            window_pool(maps, windows, image_index=image_index, levels=self.levels, mode=self.mode)
        )
