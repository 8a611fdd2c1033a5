"""Threads, forks, read-only installs and memory."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import sppnet
from sppnet import pyramid_pool, window_pool
from sppnet.pooling.cpu import team


def run_python(code, **environment):
    result = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


@pytest.mark.parametrize("mode", ["max", "area"])
def test_gradient_bits_do_not_depend_on_threads(mode, random_windows, monkeypatch):
    maps, windows = torch.ones(1, 96, 70, 70, requires_grad=True), random_windows(100, 70, 70)
    grad, results = torch.randn(100, 50, 96), []
    for threads, openmp in [(1, True), (2, True), (2, True), (3, True), (2, False)]:
        torch.set_num_threads(threads)
        if not openmp:
            monkeypatch.setattr(team, "_launcher", 0)
        results += torch.autograd.grad(window_pool(maps, windows, mode=mode), maps, grad)
    assert all(torch.equal(result, results[0]) for result in results[1:])


def test_two_python_threads(random_windows):
    torch.set_num_threads(2)
    inputs = [(torch.randn(1, 64, 30, 30), random_windows(200, 30, 30)) for _ in range(16)]
    with ThreadPoolExecutor(2) as threads:
        results = list(threads.map(lambda pair: window_pool(*pair), inputs))
    for pair, result in zip(inputs, results, strict=True):
        assert torch.equal(result, window_pool(*pair))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_workers_after_the_parent_has_pooled():
    def pool_on_two_threads(maps):
        torch.set_num_threads(2)
        return pyramid_pool(maps).numpy().copy()

    data = list(torch.randn(4, 1, 64, 90, 90))
    expected = [pool_on_two_threads(maps) for maps in data]
    loader = torch.utils.data.DataLoader(
        data,
        batch_size=None,
        collate_fn=pool_on_two_threads,
        num_workers=2,
        multiprocessing_context="fork",
        timeout=60,
    )
    assert all((a == b).all() for a, b in zip(loader, expected, strict=True))


def test_a_later_process_compiles_nothing_and_stays_light():
    window_pool(torch.ones(1, 1, 2, 2), torch.tensor([[0, 0, 2, 2]]))
    code = """
import sys, torch
from numba.core import event
from sppnet import window_pool
with event.install_recorder("numba:compile") as compiled:
    window_pool(torch.ones(1, 1, 2, 2), torch.tensor([[0, 0, 2, 2]]))
print(len(compiled.buffer), *{"timm", "torch._dynamo", "triton"} & set(sys.modules))
"""
    assert run_python(code) == ["0"]


def test_an_install_with_nowhere_to_cache(tmp_path):
    # A file where each cache folder would go stops even root from writing there.
    package = tmp_path / "sppnet"
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(sppnet.__file__).parent, package, ignore=ignored)
    for source in package.rglob("__init__.py"):
        (source.parent / "__pycache__").touch()
    blocked = str(package / "__pycache__")
    code = """
import sppnet, torch
maps = torch.arange(4.0).view(1, 1, 2, 2)
print(sppnet.__file__, sppnet.pyramid_pool(maps, levels=(1,), mode="avg").item())
"""
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked)
    output = run_python(code, PYTHONPATH=str(tmp_path), **folders)
    assert output == [str(package / "__init__.py"), "1.5"]


@pytest.mark.parametrize("mode", ["max", "area"])
def test_scratch_memory_does_not_grow_with_the_map(mode):
    torch.set_num_threads(2)
    maps = torch.ones(1, 32, 1, 1).expand(1, 32, 1500, 1500)  # 288 MB if it were copied
    with torch.profiler.profile(profile_memory=True) as profile:
        window_pool(maps, torch.tensor([[0, 0, 1500, 1500]] * 3), mode=mode)
    assert 0 < max(event.cpu_memory_usage for event in profile.events()) < 2**22


@pytest.mark.skipif(
    not os.environ.get("SPPNET_LARGE_TESTS"), reason="needs 5 GB: SPPNET_LARGE_TESTS=1"
)
def test_more_than_two_billion_output_values(backend):
    if backend in ("plain", "interpreter"):
        pytest.skip("too slow")
    maps = torch.randn(1, 2048, 6, 6, dtype=torch.bfloat16, requires_grad=True)
    windows = torch.tensor([[0, 0, 6, 6]]).repeat(30_000, 1)
    windows[-1, 0] = 3
    pooled = window_pool(maps.detach(), windows, levels=(6,))
    assert pooled.numel() > 2**31
    assert torch.equal(pooled[-1], window_pool(maps, windows[-1:], levels=(6,))[0])
