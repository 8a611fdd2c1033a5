"""Where networks run, and in what precision."""

import ctypes
import os
import platform

import torch

from sppnet.errors import InputError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_KEPT_BYTES = 512 * 2**20


def checked_device(name: str | torch.device) -> torch.device:
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"device {name}: {str(error).splitlines()[0]}") from error


def working_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the processor has it natively; emulated, it is slower than float32."""
    if os.environ.get("SPPNET_FLOAT32") == "1":
        return torch.float32
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def keep_freed_memory() -> None:
    """Have glibc reuse a layer's buffers for the next layer.

    By default it returns large blocks to the system, and the page faults of taking them again can
    double a network's time. This holds for the whole process.
    """
    if platform.libc_ver()[0] == "glibc":
        for option in _M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD:
            ctypes.CDLL(None).mallopt(option, _KEPT_BYTES)
