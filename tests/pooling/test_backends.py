"""Every back end against torch's own pooling of each crop."""

import random

import pytest
import torch
from torch.testing import assert_close

from sppnet import pyramid_pool, window_pool
from sppnet.pooling import ops, plain

MODES = ["max", "avg", "area"]
DTYPES = [torch.float32, torch.float64, torch.bfloat16, torch.float16]
LAYOUTS = {
    "contiguous": lambda maps: maps,
    "channels-last": lambda maps: maps.contiguous(memory_format=torch.channels_last),
    "transposed": lambda maps: maps.transpose(2, 3).contiguous().transpose(2, 3),
    "sliced": lambda maps: maps.repeat_interleave(2, 3).repeat_interleave(3, 1)[:, 1::3, :, ::2],
    "cropped": lambda maps: torch.nn.functional.pad(maps, (2, 1, 1, 3))[:, :, 1:-3, 2:-1],
    "expanded": lambda maps: maps[:1, :, :1].expand_as(maps),
}


@pytest.fixture
def compare(oracle):
    def check(maps, windows, index, levels, mode):
        """Values with and without tracking, and gradients."""
        options = {"image_index": index, "levels": levels, "mode": mode}
        untracked = window_pool(maps, windows, **options)
        maps = maps.detach().requires_grad_()
        actual = window_pool(maps, windows, **options)
        wide = maps.detach().double().requires_grad_()
        expected = oracle(wide, windows, index, levels, mode)
        grad = torch.randn_like(actual)
        rough = {torch.float32: 1e-4, torch.float64: 1e-9}.get(maps.dtype, 2e-2)
        tolerance = 0 if mode == "max" else rough
        for values in (actual, untracked):
            assert values.dtype == maps.dtype
            assert_close(values.double(), expected, rtol=tolerance, atol=tolerance)
        (gradient,) = torch.autograd.grad(actual, maps, grad)
        (wanted,) = torch.autograd.grad(expected, wide, grad.double())
        assert_close(gradient.double(), wanted, rtol=rough, atol=rough)

    return check


@pytest.mark.parametrize("mode", MODES)
def test_random_cases(backend, mode, compare, random_windows):
    draw = random.Random(mode)
    cases, side, most = (3, 9, 3) if backend == "interpreter" else (12, 40, 6)
    for _ in range(cases):
        images, channels = draw.randint(1, 3), draw.choice([1, 3, 17, 32, 70])
        height, width, count = (
            draw.randint(1, side),
            draw.randint(1, side),
            draw.choice([1, most**2]),
        )
        levels = [(draw.randint(1, most), draw.randint(1, most)), draw.randint(1, most // 2 + 1), 1]
        if backend == "interpreter":
            channels, count = min(channels, 33), min(count, 2)
        maps = torch.randn(images, channels, height, width).mul(2).round()  # with many ties
        maps = draw.choice(list(LAYOUTS.values()))(maps)
        index = torch.randint(images, (count,))
        compare(maps, random_windows(count, height, width), index, draw.sample(levels, 3), mode)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("mode", ["max", "area"])
def test_dtypes(backend, mode, dtype, compare, random_windows):
    count, channels = (1, 3) if backend == "interpreter" else (60, 35)
    for layout in ("contiguous", "channels-last", "sliced"):
        maps = LAYOUTS[layout](torch.randn(1, channels, 9, 14).to(dtype))
        compare(maps, random_windows(count, 9, 14), None, (2, 1), mode)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("mode", ["max", "avg"])
def test_layouts(backend, mode, layout, compare):
    maps = LAYOUTS[layout](torch.randn(2, 5, 6, 7))
    compare(maps, torch.tensor([[0, 0, 7, 6], [1, 2, 6, 5]]), torch.tensor([1, 0]), (2,), mode)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("height", "width"), [(90, 100), (2, 9000), (400, 400)])
def test_maps_larger_than_a_tile(mode, height, width, compare, random_windows):
    windows = torch.cat([torch.tensor([[0, 0, width, height]]), random_windows(2, height, width)])
    maps = torch.randn(2, 2, height, width).round()
    compare(maps, windows, torch.tensor([0, 1, 1]), (4, 3, 2), mode)


@pytest.mark.parametrize("mode", ["max", "area"])
def test_many_windows_in_a_large_output(backend, mode, oracle, random_windows):
    if backend in ("plain", "interpreter"):
        pytest.skip("too slow, and it takes no other path for being large")
    torch.set_num_threads(2)
    maps, windows = torch.randn(1, 128, 43, 57), random_windows(1400, 43, 57)
    tolerance = 0 if mode == "max" else 1e-5
    expected = oracle(maps, windows[::20], mode=mode)
    assert_close(window_pool(maps, windows, mode=mode)[::20], expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("mode", MODES)
def test_negative_and_infinite_maps(backend, mode, oracle):
    windows = torch.tensor([[-1.0, 0.5, 4.5, 9.0]])
    maps = -1 - torch.rand(1, 3, 5, 5)
    actual = window_pool(maps, windows, levels=(2, 1), mode=mode)
    assert_close(actual, oracle(maps, windows, levels=(2, 1), mode=mode))
    maps = torch.full_like(maps, -torch.inf).requires_grad_()
    actual = window_pool(maps, windows + 1, levels=(2, 1), mode=mode)
    assert actual.isneginf().all()
    (gradient,) = torch.autograd.grad(actual.sum(), maps)
    assert gradient[:, :, 1:].sum().item() == pytest.approx(actual.numel())


@pytest.mark.parametrize("channels", [1, 3, 9, 17])
@pytest.mark.parametrize("mode", MODES)
def test_nan_reaches_exactly_the_bins_that_hold_it(backend, mode, channels):
    count = 1 if backend == "interpreter" else 40  # many windows take the table of maxima
    maps = torch.randn(1, channels, 9, 8)
    maps[0, -1, 4, 3] = -torch.nan
    windows = torch.tensor([[0, 0, 8, 9]]).expand(count, 4)
    expected = torch.zeros(count, 5, channels, dtype=torch.bool)
    expected[:, [0, 2, 4], -1] = True
    for tracked in (False, True):
        pooled = window_pool(maps.requires_grad_(tracked), windows, levels=(2, 1), mode=mode)
        assert torch.equal(pooled.isnan(), expected)


@pytest.mark.parametrize("width", [57, 114, 121])
@pytest.mark.parametrize("mode", MODES)
def test_nothing_outside_the_window_is_read(backend, mode, width):
    maps = torch.full((1, 1, 3, width + 6), torch.nan)
    maps[:, :, 1, 3:-3] = 1
    pooled = window_pool(maps, torch.tensor([[3.0, 1, width + 3, 2]]), levels=[(1, 7)], mode=mode)
    assert_close(pooled, torch.ones(1, 7, 1))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("mode", MODES)
def test_half_precision_maps_keep_exact_boxes_and_sums(backend, mode, dtype):
    maps = torch.ones(1, 2, 1, 4104, dtype=dtype)
    maps[..., 4099] = 5
    first = 3800 if backend == "interpreter" else 3  # a 16-bit sum of ones stalls at 256 or 2048
    windows = torch.tensor([[4099.0, 0, 4100, 1], [first, 0, 4099, 1]])
    pooled = window_pool(maps, windows, levels=(1,), mode=mode)
    assert_close(pooled.flatten(), torch.tensor([5, 5, 1, 1], dtype=dtype))


@pytest.mark.parametrize("value", [0.0, -torch.inf, torch.nan])
def test_the_first_of_equal_cells_gets_the_gradient(backend, value):
    maps = torch.full((1, 1, 10, 4), -torch.inf)
    maps[:, :, 1:, 2:] = value
    maps[0, 0, 1, 2] = -value if value == 0 else value
    maps.requires_grad_()
    pooled = window_pool(maps, torch.tensor([[1, 0, 4, 10]]), levels=(1,))
    (gradient,) = torch.autograd.grad(pooled, maps)
    assert gradient[0, 0].nonzero().tolist() == [[0, 1] if value == -torch.inf else [1, 2]]


@pytest.mark.parametrize("mode", MODES)
def test_whole_maps_and_their_gradients(backend, mode, oracle):
    maps = torch.randn(2, 3, 7, 5, requires_grad=True)
    windows = torch.tensor([[0, 0, 5, 7]] * 2)
    actual = pyramid_pool(maps, levels=(1, (2, 3)), mode=mode)
    expected = oracle(maps, windows, [0, 1], (1, (2, 3)), mode)
    grad = torch.randn_like(actual)
    assert_close(actual, expected)
    assert_close(torch.autograd.grad(actual, maps, grad), torch.autograd.grad(expected, maps, grad))


def test_no_windows_stays_in_the_graph(backend):
    maps = torch.randn(3, 2, 4, 4, requires_grad=True)
    pooled = window_pool(maps, torch.zeros(0, 4), image_index=torch.zeros(0, dtype=torch.long))
    assert pooled.shape == (0, 50, 2)
    assert torch.equal(torch.autograd.grad(pooled.sum(), maps)[0], torch.zeros_like(maps))


@pytest.mark.parametrize("mode", ["max", "area"])
def test_an_image_with_no_windows(backend, mode, compare, random_windows):
    compare(torch.randn(3, 2, 4, 4), random_windows(2, 4, 4), torch.tensor([2, 0]), (2,), mode)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_averages_of_whole_maps(layout, dtype):
    """Against the plain path, at sizes on both sides of the limits for summing in patches."""
    torch.set_num_threads(2)
    for size, levels, rule in [
        ((43, 57), (6, 3, 2, 1), "adaptive"),
        ((64, 32), (1, (5, 3)), "adaptive"),
        ((2, 3), (6, 1), "adaptive"),
        ((43, 71), (4, (3, 2)), "sliding"),
        ((43, 57), (4, (3, 2)), "padded"),
        ((41, 43), (20,), "adaptive"),
        ((3, 1025), (2,), "adaptive"),
    ]:
        maps = torch.randn(3, 35, *size).to(dtype)
        maps[0, 0, 0, 0], maps[0, 34, size[0] // 2, size[1] // 2] = torch.nan, torch.inf
        maps = LAYOUTS[layout](maps)
        actual = pyramid_pool(maps, levels=levels, mode="avg", rule=rule)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(ops, "backend_for", lambda device, dtype: plain)
            expected = pyramid_pool(maps, levels=levels, mode="avg", rule=rule)
        assert_close(actual, expected, equal_nan=True)


def test_an_infinite_gradient_reaches_only_the_winner():
    maps = torch.randn(1, 33, 8, 8, requires_grad=True)
    pooled = pyramid_pool(maps, levels=(4,))
    (gradient,) = torch.autograd.grad(pooled, maps, torch.full_like(pooled, torch.inf))
    assert gradient.isinf().sum() == gradient.count_nonzero() == pooled.numel()
