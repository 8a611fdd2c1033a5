"""Where networks run, and in what precision."""

import os

import torch

from sppnet.errors import InputError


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
