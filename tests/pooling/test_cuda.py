"""Triton's interpreter accepts code that its compiler rejects, so compile for a GPU as well."""

import os
import subprocess
import sys

import pytest

pytest.importorskip("triton")

# Stands in for the driver, and compiles each kernel with the arguments it would be launched with.
COMPILE_ONLY = """
from types import SimpleNamespace
import torch, triton
from triton.backends.compiler import GPUTarget
from sppnet import pyramid_pool, window_pool
from sppnet.pooling import cuda, ops

triton.runtime.driver.set_active(SimpleNamespace(
    get_current_device=lambda: 0,
    get_current_stream=lambda device: 0,
    get_current_target=lambda: GPUTarget("cuda", 90, 32),
))
triton.JITFunction.__getitem__ = lambda kernel, grid: lambda *args, **options: print(
    kernel.warmup(*args, grid=grid, **options).name
)
ops.backend_for = lambda device, dtype: cuda
maps = torch.ones(1, 64, 9, 9, dtype=torch.bfloat16, requires_grad=True)
windows = torch.tensor([[0, 0, 5, 5]] * 1000)
for mode in ("max", "area"):
    window_pool(maps, windows, mode=mode).sum().backward()
pyramid_pool(maps.detach())
"""


def test_kernels_compile_for_a_gpu():
    environment = os.environ | {"TRITON_INTERPRET": "0"}
    result = subprocess.run(
        [sys.executable, "-c", COMPILE_ONLY], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert set(result.stdout.split()) == {"pool_bins", "merge_maxima", "unpool_bins"}
