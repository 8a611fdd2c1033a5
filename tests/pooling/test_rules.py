import math
from itertools import product

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from sppnet import pyramid_pool

EXAMPLE = [
    [-1.1362, 0.1328, 1.4978, -0.0211, -1.3889, -0.0423, -1.0154, -1.3181],
    [-0.1284, -0.3292, -0.0764, -1.4095, 0.3154, 0.6622, -0.4282, 0.5563],
    [-1.2616, 2.4910, -0.8188, -1.3509, 1.3286, -0.5559, 0.2009, -0.2980],
    [-0.2745, 0.4059, 1.1654, -0.7211, 0.7951, -0.6104, -0.0327, -1.4227],
    [-0.4799, 0.4474, -0.8476, 1.5097, 0.8168, -0.0067, -0.0267, -0.2595],
    [-0.0743, -0.3155, -0.2110, 2.1554, -1.4772, 0.0029, 1.0181, 0.3205],
    [0.2785, -0.6448, 1.8553, 1.3306, 1.3171, 0.6611, -0.7505, -0.3688],
    [1.1252, -0.5459, -0.4047, 0.9076, 0.5693, -0.8110, 0.6319, 1.4798],
]
EXAMPLE_MAXIMA = {
    "adaptive": [2.4910, 1.4978, 0.6622, 2.4910, 2.1554, 1.0181, 1.8553, 2.1554, 1.4798],
    "sliding": [2.4910, 1.4978, 1.3286, 2.4910, 1.5097, 1.3286, 1.8553, 2.1554, 1.3171],
}


@pytest.mark.parametrize("rule", EXAMPLE_MAXIMA)
def test_worked_example(backend, rule):
    pooled = pyramid_pool(torch.tensor([[EXAMPLE]]), levels=(3,), rule=rule)
    assert torch.equal(pooled.flatten(), torch.tensor(EXAMPLE_MAXIMA[rule]))


@pytest.mark.parametrize("mode", ["max", "avg"])
def test_adaptive_rule_is_torchs_at_every_side(mode, oracle):
    levels = range(1, 9)
    for side in range(1, 129):
        maps = torch.randn(1, 2, side, 129 - side)
        expected = oracle(maps, torch.tensor([[0, 0, 129 - side, side]]), None, levels, mode)
        tolerance = 0 if mode == "max" else 1e-5
        assert_close(pyramid_pool(maps, levels=levels, mode=mode), expected, rtol=0, atol=tolerance)


def fixed_window_pool(maps, n, mode, rule):
    """The tutorials' layer and Caffe's, with any spare windows dropped."""
    sizes = maps.shape[2:]
    window = [math.ceil(size / n) for size in sizes]
    stride = window if rule == "padded" else [size // n for size in sizes]
    if rule == "padded":
        y, x = ((k * n - size + 1) // 2 for k, size in zip(window, sizes, strict=True))
        maps = F.pad(maps, (x, x, y, y), value=-math.inf if mode == "max" else 0)
    pool = F.max_pool2d if mode == "max" else F.avg_pool2d
    return pool(maps, window, stride)[:, :, :n, :n].flatten(2).transpose(1, 2)


@pytest.mark.parametrize("mode", ["max", "avg"])
@pytest.mark.parametrize("rule", ["sliding", "padded"])
def test_fixed_window_rules(backend, rule, mode):
    sides = [7] if backend == "interpreter" else [*range(6, 20), 300]
    for height in sides:
        maps = (torch.randn(1, 3, height, 10) - 3).requires_grad_()
        expected = torch.cat([fixed_window_pool(maps, n, mode, rule) for n in (1, 2, 4)], dim=1)
        actual = pyramid_pool(maps, levels=(1, 2, 4), mode=mode, rule=rule)
        grad = torch.randn_like(actual)
        assert_close(actual, expected)
        assert_close(*(torch.autograd.grad(pooled, maps, grad) for pooled in (actual, expected)))


def test_a_rule_refuses_exactly_the_sizes_it_has_no_bins_for():
    refused = {
        ("sliding", 4): {1, 2, 3},
        ("sliding", 8): set(range(1, 8)),
        ("padded", 4): {1, 2, 3, 5},
        ("padded", 8): {*range(1, 8), *range(9, 14), 17, 18, 19, 25},
    }
    for (rule, n), size in product(refused, range(1, 40)):
        maps = torch.randn(1, 1, 64, size)
        if size in refused[rule, n]:
            with pytest.raises(ValueError, match=f"side of {size} cells.*'adaptive'"):
                pyramid_pool(maps, levels=(n,), rule=rule)
        else:
            assert pyramid_pool(maps, levels=(n,), rule=rule).isfinite().all()
