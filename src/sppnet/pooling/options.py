"""Checks on the pooling arguments that need no look at any value."""

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from sppnet.pooling.rules import RULES

MODES = ("max", "avg", "area")
DTYPES = (torch.float32, torch.float64, torch.bfloat16, torch.float16)
INDEX_DTYPES = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)
MAX_CELLS = 2**31 - 1  # the cell that wins a bin is kept as an int32


def check_options(mode: str, rule: str) -> None:
    if mode not in MODES:
        raise ValueError(f"mode must be one of {MODES}, not {mode!r}")
    if rule not in RULES:
        raise ValueError(f"rule must be one of {tuple(RULES)}, not {rule!r}")
    if mode == "area" and rule != "adaptive":
        raise ValueError(f"mode='area' has its own equal bins, so rule={rule!r} cannot apply")


def check_tensors(maps: Tensor, windows: Tensor | None, index: Tensor | None) -> None:
    shape = maps.shape
    if len(shape) != 4 or shape[2] == 0 or shape[3] == 0:
        raise ValueError(f"maps must be (N, C, H, W) with H, W >= 1, not {tuple(shape)}")
    if maps.layout != torch.strided:
        raise ValueError(f"maps must be dense, not {maps.layout}")
    if maps.dtype not in DTYPES:
        raise ValueError(f"maps must be float32, float64, bfloat16 or float16, not {maps.dtype}")
    if windows is not None:
        check_windows(windows, index, shape[0])


def check_windows(windows: Tensor, index: Tensor | None, images: int) -> None:
    if windows.dim() != 2 or windows.shape[1] != 4:
        raise ValueError(f"windows must be (K, 4), not {tuple(windows.shape)}")
    if not windows.is_floating_point() and windows.dtype not in INDEX_DTYPES:
        raise ValueError(f"windows must hold integers or floats, not {windows.dtype}")
    if index is None:
        if images != 1:
            raise ValueError(f"image_index is needed to place windows on {images} maps")
    elif index.dtype not in INDEX_DTYPES or index.shape != windows.shape[:1]:
        raise ValueError(
            f"image_index must hold one integer for each of the {windows.shape[0]} windows, "
            f"not {tuple(index.shape)} of {index.dtype}"
        )


def refuse_tangent(tensor: Tensor) -> None:
    """Torch would run a registered operator on the primal alone, and drop the tangent silently."""
    if unpack_dual(tensor).tangent is not None:
        raise NotImplementedError("pooling does not support forward-mode differentiation")


def sum_dtype(dtype: torch.dtype) -> torch.dtype:
    """What every back end computes in."""
    return torch.float64 if dtype == torch.float64 else torch.float32
