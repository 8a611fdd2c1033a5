import numpy as np
import pytest
import timm
import torch
from torch import nn
from torch.nn import functional

from sppnet.errors import InputError
from sppnet.nets import ConvNet, Design, FrozenNet, FullyConvolutional, network
from sppnet.nets.overfeat_weights import ARCHITECTURES, holds_raw_weights, read_raw_weights
from sppnet.nets.papers import PLANS, Conv, Plan, Pool, ResponseNorm


def outline(name, **options):
    with torch.device("meta"):
        return network(name, **options)


def sides(net, side):
    maps, found = torch.empty(1, 3, side, side, device="meta"), {}
    for name, layer in net.trunk.named_children():
        maps = layer(maps)
        found[name] = maps.shape[-1]
    return found


def lively(net):
    """With PyTorch's own initial weights, a deep network's output hardly depends on its input."""
    torch.manual_seed(0)
    for layer in net.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight)
    return net.eval().requires_grad_(False)


@pytest.mark.parametrize(
    ("name", "table", "stride", "at_180"),
    [
        ("zf5", {"pool1": 55, "conv2": 27, "conv3": 13, "conv5": 13}, 16, 10),
        ("convnet5", {"conv1": 55, "pool2": 27, "pool3": 13, "conv5": 13}, 16, 10),
        ("overfeat5", {"pool1": 36, "pool2": 18, "conv5": 18}, 12, 14),
        ("overfeat7", {"pool1": 36, "pool2": 18, "conv7": 18}, 12, 14),
    ],
)
def test_map_sizes_are_those_of_sppnets_table(name, table, stride, at_180):
    net = outline(name)
    assert table.items() <= sides(net, 224).items()
    assert (net.stride, list(sides(net, 180).values())[-1]) == (stride, at_180)
    for levels, bins in (None, 36), ((6, 3, 2, 1), 50), ((4, 3, 2, 1), 30):
        assert outline(name, levels=levels).head[0].in_features == bins * net.channels


@pytest.mark.parametrize(
    ("name", "levels", "count"),
    [
        ("zf5", (6, 3, 2, 1), 77_037_672),
        ("overfeat-fast", None, 145_920_872),
        ("overfeat-accurate", None, 144_656_488),
    ],
)
def test_parameter_counts(name, levels, count):
    assert sum(weight.numel() for weight in outline(name, levels=levels).parameters()) == count


@pytest.mark.parametrize(
    ("name", "kernel", "stride"),
    [("zf5", 3, 2), ("overfeat7", 3, 3), ("overfeat-fast", 2, 2), ("overfeat-accurate", 3, 3)],
)
def test_a_fixed_size_head_pools_as_the_papers_do(name, kernel, stride):
    net = outline(name)
    maps = torch.randn(2, 5, net.cells, net.cells)
    assert torch.equal(net.pool(maps), functional.max_pool2d(maps, kernel, stride).flatten(1))


def test_response_norm_by_hand():
    normed = ResponseNorm()(torch.full((1, 1, 3, 3), 100.0))[0, 0]
    assert normed[1, 1] == pytest.approx(100 * 1.5**-0.75)
    assert normed[0, 0] == pytest.approx(100 * (1 + 0.5 * 4 / 9) ** -0.75)


@pytest.mark.parametrize(
    ("size", "top", "final"),
    [
        ((245, 245), (17, 17), (3, 3)),
        ((281, 317), (20, 23), (6, 9)),
        ((317, 389), (23, 29), (9, 15)),
        ((389, 461), (29, 35), (15, 21)),
        ((425, 497), (32, 38), (18, 24)),  # the paper misprints this row's 38
        ((461, 569), (35, 44), (21, 30)),
    ],
)
def test_the_six_scales_give_overfeats_map_sizes(size, top, final):
    net, pixels = outline("overfeat-accurate"), torch.empty(1, 3, *size, device="meta")
    assert net.trunk(pixels).shape[2:] == top
    assert FullyConvolutional(net, fine=True)(pixels).shape[2:] == final
    assert FullyConvolutional(net)(pixels).shape[2:] == (final[0] // 3, final[1] // 3)


@pytest.mark.parametrize("pool", [2, 3, 4, 5])
@pytest.mark.parametrize("fine", [False, True])
def test_without_padding_a_dense_pass_equals_the_crops(monkeypatch, pool, fine):
    side = 2 * (3 * pool + 2) + 2
    plan = Plan((Conv(8, 3), Pool(2, 2), Conv(8, 3)), side, bins=3, hidden=(16, 16))
    monkeypatch.setitem(PLANS, "unpadded", plan)
    net = lively(network("unpadded", 4))
    dense, pixels = FullyConvolutional(net, fine), torch.randn(2, 3, side + 21, side + 14)
    step = 2 if fine else 2 * pool
    crops = pixels.unfold(2, side, step).unfold(3, side, step).permute(0, 2, 3, 1, 4, 5)
    expected = net(crops.flatten(0, 2)).unflatten(0, crops.shape[:3]).permute(0, 3, 1, 2)
    torch.testing.assert_close(dense(pixels), expected, atol=1e-4, rtol=1e-4)
    assert (dense.grid.stride, dense.grid.offset) == (step, side / 2)

    windows = torch.tensor([[4.0, 2 * pool, 4 + side, 2 * pool + side]])
    pooled = net.score_windows(net.trunk(pixels), windows, torch.tensor([1]))
    cropped = net(pixels[1:, :, 2 * pool : 2 * pool + side, 4 : 4 + side])
    torch.testing.assert_close(pooled, cropped, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("name", "pool"), [("overfeat-fast", 2), ("overfeat-accurate", 3)])
def test_offset_pooling_is_pooling_at_each_shift_interleaved(name, pool):
    net = lively(network(name, 5, width=1 / 64))
    maps = torch.randn(1, net.channels, 22, 27)
    fine = FullyConvolutional(net, fine=True).from_maps(maps)
    for y, x in np.ndindex(pool, pool):
        shifted = FullyConvolutional(net).from_maps(maps[:, :, y:, x:])
        torch.testing.assert_close(fine[:, :, y::pool, x::pool], shifted, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", ["test_resnet", "test_convnext", "test_efficientnet", "vgg11"])
def test_a_timm_classifier_keeps_its_answers(name):
    options = {"mlp_ratio": 1 / 256} if name == "vgg11" else {}
    if name == "vgg11":
        model = timm.models.vgg.VGG([8, "M", 8, "M", 8, "M", 8, "M", 8, "M"], 7, **options)
    else:
        model = timm.create_model(name, num_classes=7)
    model, pixels = lively(model), torch.randn(2, 3, 224, 224)
    net = ConvNet(Design(name, 7, 224, (0.5,) * 3, (0.5,) * 3), model).eval()
    assert sum(map(torch.numel, net.parameters())) == sum(map(torch.numel, model.parameters()))
    close = {"atol": 1e-4 * model(pixels).abs().max().item(), "rtol": 0}
    torch.testing.assert_close(net(pixels), model(pixels), **close)
    torch.testing.assert_close(FullyConvolutional(net)(pixels)[..., 0, 0], model(pixels), **close)

    pixels = torch.randn(2, 3, 256, 288)
    coarse, fine = (FullyConvolutional(net, fine)(pixels) for fine in (False, True))
    assert (coarse.shape[2:], fine.shape[2:]) == ((2, 3), (3, 5))
    torch.testing.assert_close(fine[:, :, ::2, ::2], coarse, **close)


def test_fine_windows_of_a_pooled_head_are_those_of_the_shifted_image():
    net = lively(network("test_resnet", 3))
    pixels = torch.zeros(1, 3, 640, 640)  # blank near the borders, so that padding changes nothing
    pixels[:, :, 280:360, 280:360] = torch.randn(3, 80, 80)
    fine = FullyConvolutional(net, fine=True)(pixels)[:, :, ::2, 1::2]
    shifted = FullyConvolutional(net)(pixels.roll(-16, 3))[..., :-1]
    torch.testing.assert_close(
        fine[..., 5:-5, 5:-5], shifted[..., 5:-5, 5:-5], atol=1e-3, rtol=1e-3
    )


def test_any_timm_cnn_takes_a_pyramid_head_and_then_any_size():
    net = network("test_convnext", 4, levels=(4, 3, 2, 1))
    for size in (64, 64), (96, 250):
        net(torch.randn(2, 3, *size)).sum().backward()
    assert all(weight.grad is not None for weight in net.parameters())
    assert net.head[0].weight.shape == (4, 30 * net.channels)
    with pytest.raises(InputError, match="test_vit: it is not a convolutional network"):
        network("test_vit")


def test_freezing_keeps_the_maps(monkeypatch):
    monkeypatch.setenv("SPPNET_FLOAT32", "1")
    net = lively(network("test_resnet", 4))
    pixels = torch.randint(256, (1, 64, 96, 3), dtype=torch.uint8)
    mean, std = torch.tensor([net.design.mean, net.design.std])
    expected = net.trunk(((pixels / 255 - mean) / std).permute(0, 3, 1, 2))
    (maps,) = FrozenNet(net, torch.device("cpu"))(pixels)
    torch.testing.assert_close(maps, expected, atol=1e-4, rtol=1e-4)


def test_raw_weights_are_read_in_the_stated_layout(tmp_path):
    # A sparse file of the true size, with a mark at the stated place of each layer's last values.
    shapes = [(96, 3, 11, 11), (256, 96, 5, 5), (512, 256, 3, 3), (1024, 512, 3, 3)]
    shapes += [(1024, 1024, 3, 3), (3072, 1024, 6, 6), (4096, 3072, 1, 1), (1000, 4096, 1, 1)]
    path, start = tmp_path / "net_weight_0", 0
    values = np.memmap(path, "<f4", "w+", shape=145_920_872)
    for number, shape in enumerate(shapes, 1):
        values[start + np.ravel_multi_index((5, 2, shape[2] // 2, 0), shape)] = number
        start += np.prod(shape) + shape[0]
        values[start - 1] = -number
    values.flush()
    assert holds_raw_weights(path) and 4 * 144_656_488 in ARCHITECTURES
    layers = [m for m in read_raw_weights(path).modules() if isinstance(m, nn.Conv2d | nn.Linear)]
    for number, (layer, shape) in enumerate(zip(layers, shapes, strict=True), 1):
        assert layer.weight.view(shape)[5, 2, shape[2] // 2, 0] == number
        assert layer.bias[-1] == -number


def test_response_norms_gradient_is_that_of_its_formula():
    maps = (torch.rand(2, 3, 4, 5, dtype=torch.float64) * 300).requires_grad_()
    formula = maps * (1 + 5e-5 * functional.avg_pool2d(maps * maps, 3, 1, 1)) ** -0.75
    torch.testing.assert_close(ResponseNorm()(maps), formula)
    assert torch.autograd.gradcheck(ResponseNorm(), maps, fast_mode=True)


@pytest.mark.parametrize("levels", [None, (3,), (6, 3, 2, 1)])
def test_a_timm_network_scores_a_whole_window_as_it_learnt_to(levels):
    net, pixels = network("resnet18", 5, levels=levels).eval(), torch.randn(1, 3, 224, 256)
    whole, first = torch.tensor([[0.0, 0, 256, 224]]), torch.tensor([0])
    torch.testing.assert_close(net.score_windows(net.trunk(pixels), whole, first), net(pixels))
