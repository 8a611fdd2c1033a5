"""Autograd, autocast, the operator registration and `torch.compile`."""

from functools import partial

import pytest
import torch
from torch.autograd import forward_ad
from torch.testing import assert_close

from sppnet import SpatialPyramidPool, WindowPool, pyramid_pool, window_pool
from sppnet.pooling import ops

MODES = ["max", "avg", "area"]


@pytest.mark.parametrize("mode", MODES)
def test_first_and_second_derivatives(mode, random_windows):
    maps = torch.randn(2, 2, 4, 5, dtype=torch.float64, requires_grad=True)
    windows, index = random_windows(3, 4, 5), torch.tensor([1, 0, 1])
    for pool in (
        lambda maps: window_pool(maps, windows, image_index=index, levels=(2, 1), mode=mode),
        lambda maps: window_pool(maps[:1], windows, levels=(2,), mode=mode),
        lambda maps: pyramid_pool(maps, levels=(3,), mode=mode),
    ):
        assert torch.autograd.gradcheck(pool, maps)
        assert torch.autograd.gradgradcheck(pool, maps)


@pytest.mark.parametrize("mode", ["max", "area"])
def test_opcheck(mode, random_windows):
    maps = torch.randn(2, 3, 6, 5, requires_grad=True)
    windows, index = random_windows(4, 6, 5), torch.tensor([1, 0, 1, 1])
    options = [2, 3, 1, 1], mode, "adaptive"
    pooled, winners = ops.pool(maps.detach(), windows, index, *options, True)
    for operator, arguments in [
        (ops.pool, (maps, windows, index, *options, True)),
        (ops.pool, (maps.detach(), None, None, *options, False)),
        (ops.unpool, (pooled.requires_grad_(), winners, maps.shape, windows, index, *options)),
        (ops.checked_index, (windows, index, [6, 5, 6, 5])),
    ]:
        assert set(torch.library.opcheck(operator, arguments).values()) == {"SUCCESS"}


def test_autocast_leaves_maps_and_windows_as_they_are(backend):
    maps, windows = torch.randn(1, 2, 1, 4104), torch.tensor([[4099.0, 0, 4100, 1]])
    with torch.autocast(maps.device.type, torch.bfloat16):
        for typed in (maps, maps.bfloat16()):
            pooled = window_pool(typed, windows, levels=(1,), mode="area")
            assert_close(pooled[0, 0], typed[0, :, 0, 4099], rtol=0, atol=0)


def test_deterministic_mode_repeats_the_gradient(backend, random_windows):
    maps = torch.randn(1, 32, 6, 6, requires_grad=True)
    windows = random_windows(3 if backend == "interpreter" else 500, 6, 6)
    pooled = window_pool(maps, windows, levels=(2,), mode="area")
    grad = torch.randn_like(pooled)
    (usual,) = torch.autograd.grad(pooled, maps, grad, retain_graph=True)
    torch.use_deterministic_algorithms(True)
    try:
        first, second = (torch.autograd.grad(pooled, maps, grad, True)[0] for _ in range(2))
    finally:
        torch.use_deterministic_algorithms(False)
    assert torch.equal(first, second)
    assert_close(first, usual, rtol=1e-4, atol=1e-4)


def test_one_compiled_graph_serves_every_size_and_still_checks_windows(random_windows):
    def pool(maps, windows, index):
        return pyramid_pool(maps, rule="sliding"), window_pool(maps, windows, image_index=index)

    compiled = torch.compile(pool, fullgraph=True, dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for images, height, width, count in [(2, 12, 14, 5), (3, 7, 30, 9)]:
            maps = torch.randn(images, 8, height, width, requires_grad=True)
            inputs = maps, random_windows(count, height, width), torch.randint(images, (count,))
            actual, expected = compiled(*inputs), pool(*inputs)
            grads = [torch.randn_like(pooled) for pooled in actual]
            assert_close(actual, expected)
            assert_close(*(torch.autograd.grad(pair, maps, grads) for pair in (actual, expected)))
        inputs[1][3, 2] = torch.nan
        with pytest.raises(ValueError, match="row 3"):
            compiled(*inputs)


def test_modules_compile_on_lists_of_maps(random_windows):
    whole, windowed = SpatialPyramidPool((2, (1, 3))), WindowPool((2,), "area")

    def pool(maps, windows, index):
        return whole(maps), windowed(maps, windows, index)

    maps = [torch.randn(3, 6, 7, requires_grad=True), torch.randn(3, 9, 8, requires_grad=True)]
    inputs = maps, random_windows(5, 6, 7), torch.tensor([1, 0, 1, 1, 0])
    compiled = torch.compile(pool, fullgraph=True, dynamic=True, backend="aot_eager")
    needed = {"capture_dynamic_output_shape_ops": True} if torch.__version__ < "2.10" else {}
    with torch._dynamo.config.patch(needed):
        assert_close(compiled(*inputs), pool(*inputs))


@pytest.mark.parametrize("mode", ["max", "area"])
def test_forward_mode_is_refused(mode):
    maps, windows = torch.randn(1, 2, 4, 4), torch.tensor([[0, 0, 3, 3]])
    refused = partial(pytest.raises, NotImplementedError, match="forward-mode")
    with refused():
        torch.func.jvp(partial(pyramid_pool, mode=mode), (maps,), (maps,))
    with forward_ad.dual_level():
        with refused():
            window_pool([forward_ad.make_dual(maps[0], maps[0])], windows, mode=mode)
        pooled = window_pool(maps.requires_grad_(), windows, mode=mode)
        with refused():
            pooled.backward(forward_ad.make_dual(pooled.detach(), pooled.detach()))
