"""The two pooling functions: they check their arguments and call the operator."""

from collections.abc import Sequence

import torch
from torch import Tensor

from sppnet.pooling import ops, traced
from sppnet.pooling.levels import Levels, level_sides
from sppnet.pooling.options import check_options, check_windows, refuse_tangent


def pyramid_pool(
    maps: Tensor | Sequence[Tensor],
    *,
    levels: Levels = (6, 3, 2, 1),
    mode: str = "max",
    rule: str = "adaptive",
) -> Tensor:
    """Pool each whole map into the same number of bins, whatever its size.

    Args:
        maps: a batch (N, C, H, W), or a list of N maps (C, H, W) whose H and W may differ.
        levels: the grids, each an integer n for n x n or a (rows, columns) pair.
        mode: "max", "avg", or "area" for exact averages over equal fractional bins.
        rule: how max and avg cut a side: "adaptive", "sliding" or "padded".

    Returns:
        (N, bins, C). Bins run level by level as given, then by row, then by column.
    """
    sides = level_sides(levels)
    check_options(mode, rule)
    if isinstance(maps, Tensor):
        return _pool(maps, None, None, sides, mode, rule)
    _check_list(maps)
    return torch.cat([_pool(one[None], None, None, sides, mode, rule) for one in maps])


def window_pool(
    maps: Tensor | Sequence[Tensor],
    windows: Tensor,
    *,
    image_index: Tensor | None = None,
    levels: Levels = (6, 3, 2, 1),
    mode: str = "max",
) -> Tensor:
    """Pool each window into the same number of bins. Gradients flow to the maps only.

    Args:
        maps: a batch (N, C, H, W), or a list of N maps (C, H, W) whose H and W may differ.
        windows: (K, 4) half-open x0, y0, x1, y1 in cells, integer or float. A window is clipped
            to its map before it is cut into bins.
        image_index: (K,) the map of each window; may be left out when there is one map.
        levels: the grids, each an integer n for n x n or a (rows, columns) pair.
        mode: "max" and "avg" round the window outward and use the adaptive rule; "area" takes
            exact averages over equal fractional bins.

    Returns:
        (K, bins, C). Bins run level by level as given, then by row, then by column.

    Raises:
        ValueError: naming the first window that is not finite, is empty or misses its map.
    """
    sides = level_sides(levels)
    check_options(mode, "adaptive")
    if not isinstance(windows, Tensor) or not isinstance(image_index, (Tensor, type(None))):
        raise ValueError("windows and image_index must be tensors")
    windows = windows.detach() if windows.requires_grad else windows
    if isinstance(maps, Tensor):
        return _pool(maps, windows, image_index, sides, mode, "adaptive")
    _check_list(maps)
    check_windows(windows, image_index, len(maps))
    if image_index is None:
        return _pool(maps[0][None], windows, None, sides, mode, "adaptive")
    if not _exporting_onnx():  # all at once, so that an error names the caller's row
        sizes = [side for one in maps for side in one.shape[1:]]
        image_index = ops.checked_index(windows, image_index, sizes)
    rows = [(image_index == image).nonzero()[:, 0] for image in range(len(maps))]
    parts = [
        _pool(one[None], windows[own], None, sides, mode, "adaptive")
        for one, own in zip(maps, rows, strict=True)
    ]
    return torch.cat(parts)[torch.cat(rows).argsort()]


def _check_list(maps: Sequence[Tensor]) -> None:
    if not isinstance(maps, (list, tuple)) or len(maps) == 0:
        raise ValueError("maps must be an (N, C, H, W) tensor or a non-empty list of (C, H, W)")
    for place, one in enumerate(maps):
        if not isinstance(one, Tensor) or one.dim() != 3:
            raise ValueError(f"maps[{place}] must be a (C, H, W) tensor")
        if (one.shape[0], one.dtype, one.device) != (len(maps[0]), maps[0].dtype, maps[0].device):
            raise ValueError(f"maps[{place}] differs from maps[0] in channels, dtype or device")


def _pool(
    maps: Tensor,
    windows: Tensor | None,
    index: Tensor | None,
    sides: list[int],
    mode: str,
    rule: str,
) -> Tensor:
    if _exporting_onnx():
        return traced.pool(maps, windows, index, sides, mode, rule)
    refuse_tangent(maps)
    track = maps.requires_grad and torch.is_grad_enabled()
    return ops.pool(maps, windows, index, sides, mode, rule, track)[0]


def _exporting_onnx() -> bool:
    return torch.compiler.is_exporting() and torch.onnx.is_in_onnx_export()
