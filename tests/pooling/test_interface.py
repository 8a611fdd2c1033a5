"""Arguments, errors, lists of maps and the modules."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from sppnet import SpatialPyramidPool, WindowPool, pyramid_pool, window_pool

MAPS = torch.arange(2 * 3 * 8 * 9.0).view(2, 3, 8, 9)
GOOD = [1.0, 1.0, 5.0, 5.0]


def test_one_level_of_one_is_global_pooling():
    assert torch.equal(pyramid_pool(MAPS, levels=[np.int64(1)])[:, 0], MAPS.amax((2, 3)))


@pytest.mark.parametrize(
    "levels",
    [
        (),
        (0,),
        (-1,),
        (2.0,),
        (True,),
        3,
        "32",
        ((1, 2, 3),),
        ((2, 0),),
        (257,),
        (256, 1),
        [1] * 33,
    ],
    ids=str,
)
def test_bad_levels(levels):
    with pytest.raises(ValueError, match="level"):
        pyramid_pool(MAPS, levels=levels)
    with pytest.raises(ValueError, match="level"):
        WindowPool(levels)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mode": "maximum"}, "mode must be"),
        ({"rule": "caffe"}, "rule must be"),
        ({"mode": "area", "rule": "padded"}, "cannot apply"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        pyramid_pool(MAPS, **options)
    with pytest.raises(ValueError, match=message):
        SpatialPyramidPool(**options)


@pytest.mark.parametrize(
    "maps",
    [
        MAPS[0],
        MAPS[:, :, :0],
        MAPS.long(),
        MAPS.to_sparse(),
        MAPS.numpy(),
        [],
        [MAPS],
        [MAPS[0], MAPS[1, :2]],
    ],
)
def test_bad_maps(maps):
    with pytest.raises(ValueError, match="maps"):
        pyramid_pool(maps)


@pytest.mark.parametrize(
    ("windows", "index", "message"),
    [
        (torch.ones(2, 5), torch.tensor([0, 1]), r"\(K, 4\)"),
        (torch.ones(2, 4, dtype=torch.bool), torch.tensor([0, 1]), "integers or floats"),
        ([GOOD], torch.tensor([0]), "must be tensors"),
        (torch.tensor([GOOD]), None, "image_index is needed"),
        (torch.tensor([GOOD]), torch.tensor([0.0]), "one integer for each"),
        (torch.tensor([GOOD]), torch.tensor([0, 1]), "one integer for each"),
    ],
)
def test_bad_window_tensors(windows, index, message):
    for maps in (MAPS, list(MAPS)):
        with pytest.raises(ValueError, match=message):
            window_pool(maps, windows, image_index=index)


@pytest.mark.parametrize(
    ("window", "image", "cause"),
    [
        ([math.nan, 0, 3, 3], 1, "not finite"),
        ([0, 0, 3, math.inf], 1, "not finite"),
        ([0, 0, 1e30, 3], 1, "beyond"),
        ([-1e30, 0, 3, 3], 1, "beyond"),
        ([4, 0, 3, 3], 1, "inverted"),
        ([0, 2.5, 3, 2.5], 1, "empty"),
        ([9, 0, 12, 3], 1, "outside"),
        ([0, -4, 3, 0], 1, "outside"),
        (GOOD, -1, "image index -1"),
        (GOOD, 2, "image index 2"),
    ],
)
@pytest.mark.parametrize("mode", ["max", "area"])
def test_a_bad_window_is_named(mode, window, image, cause):
    windows, index = torch.tensor([GOOD, GOOD, window]), torch.tensor([0, 1, image])
    for maps in (MAPS, list(MAPS)):
        with pytest.raises(ValueError, match=f"row 2, .*{cause}"):
            window_pool(maps, windows, image_index=index, mode=mode)


def test_a_map_with_too_many_cells_is_refused():
    with pytest.raises(ValueError, match="limit"):
        pyramid_pool(torch.zeros(1).expand(1, 1, 2**16, 2**15))


@pytest.mark.parametrize(
    "dtype", [torch.uint8, torch.int32, torch.bfloat16, torch.float64], ids=str
)
def test_windows_of_any_dtype(dtype):
    windows = torch.tensor([GOOD])
    assert torch.equal(window_pool(MAPS[:1], windows.to(dtype)), window_pool(MAPS[:1], windows))


def test_a_tiny_window_takes_its_cell():
    windows = torch.tensor([[0, 3, 1e-30, 3.000001]], requires_grad=True)
    pooled = window_pool(MAPS[:1], windows, mode="area")
    assert_close(pooled, MAPS[0, :, 3, 0].expand(1, 50, 3))
    assert not pooled.requires_grad


def test_empty_batches_and_channels():
    assert pyramid_pool(MAPS[:0]).shape == (0, 50, 3)
    assert SpatialPyramidPool()(MAPS[:, :0]).shape == (2, 0)
    assert WindowPool()(MAPS[:1], torch.zeros(0, 4)).shape == (0, 150)


def test_an_image_gets_the_same_answer_beside_a_larger_one():
    convolve, pool = torch.nn.Conv2d(3, 4, 3, padding=1), SpatialPyramidPool()
    small, large = convolve(torch.randn(3, 64, 64)), convolve(torch.randn(3, 300, 500))
    assert torch.equal(pool([small, large]), torch.cat([pool(small[None]), pool(large[None])]))


@pytest.mark.parametrize("mode", ["max", "area"])
def test_windows_on_a_list_of_maps(mode, oracle, random_windows):
    maps = [torch.randn(3, *size, requires_grad=True) for size in [(6, 7), (4, 4), (20, 9)]]
    windows, index = 1.2 * random_windows(5, 5, 5), torch.tensor([2, 0, 2, 2, 0])
    actual = window_pool(maps, windows, image_index=index, mode=mode)
    expected = oracle(maps, windows, index, mode=mode)
    assert_close(actual, expected)
    gradients = torch.autograd.grad(actual.square().sum(), maps)
    assert_close(gradients[::2], torch.autograd.grad(expected.square().sum(), maps[::2]))
    assert not gradients[1].any()


def test_modules_flatten_by_level_channel_row_and_column():
    levels, maps = (1, (2, 3), 4), torch.randn(2, 5, 11, 13)

    def concatenated(crops):
        return torch.cat([F.adaptive_max_pool2d(crops, level).flatten(1) for level in levels], 1)

    assert torch.equal(SpatialPyramidPool(levels)(maps), concatenated(maps))
    layer = WindowPool(levels)
    pooled = layer(maps, torch.tensor([[2, 1, 9, 8]] * 2), torch.tensor([0, 1]))
    assert torch.equal(pooled, concatenated(maps[:, :, 1:8, 2:9]))
    assert pooled.shape[1] == 5 * layer.bins
