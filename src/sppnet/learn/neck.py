"""The trainable layers that merge a backbone's levels into the two maps that the heads read."""

from torch import Tensor, nn
from torch.nn.functional import gelu

from sppnet.features.patches import Layout, Patches
from sppnet.learn.layers import Projection, join_cells, split_cells

_DILATIONS = (1, 2, 4)


class Neck(nn.Module):
    def __init__(self, layout: Layout, width: int, fine_width: int, dropout: float) -> None:
        super().__init__()
        self.is_fine = layout.fine
        self.projections = nn.ModuleList(
            Projection(level.channels, fine_width if fine else width, dropout)
            for level, fine in zip(layout.levels, layout.fine, strict=True)
        )
        self.down = nn.Linear(4 * fine_width, width) if any(layout.fine) else None
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in _DILATIONS)
        self.convs = nn.ModuleList(
            nn.Conv2d(width, width, 3, padding=d, dilation=d) for d in _DILATIONS
        )
        self.coarse_norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, 4 * fine_width)
        self.fine_norm = nn.LayerNorm(fine_width)

    def forward(self, patches: Patches) -> tuple[Tensor, Tensor]:
        """The coarse map (N, H, W, width) and the fine one (N, 2 H, 2 W, fine_width)."""
        coarse: list[Tensor] = []
        fine: list[Tensor] = []
        for cells, project, resample, is_fine in zip(
            patches.maps, self.projections, patches.resamplings, self.is_fine, strict=True
        ):
            (fine if is_fine else coarse).append(resample(project(cells)))
        if self.down:
            coarse.append(self.down(join_cells(gelu(_total(fine)))))
        merged = _total(coarse)
        # Cells beyond the canvas are zeroed, as a convolution's padding is on a whole image.
        for norm, conv in zip(self.norms, self.convs, strict=True):
            seen = gelu(norm(merged)) * patches.inside
            merged = merged + conv(seen.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        merged = gelu(self.coarse_norm(merged)) * patches.inside
        detail = gelu(self.fine_norm(_total([split_cells(self.up(merged)), *fine])))
        return merged, detail * patches.inside.repeat_interleave(2, 1).repeat_interleave(2, 2)


def _total(maps: list[Tensor]) -> Tensor:
    return sum(maps[1:], maps[0])
