import pytest
import timm
import torch

from sppnet.errors import InputError
from sppnet.nets import Backbone, Network, checked_device, pretrained

CPU = torch.device("cpu")
MEAN, STD = (0.4, 0.5, 0.6), (0.2, 0.3, 0.25)


def random_network(architecture):
    torch.manual_seed(0)
    module = timm.create_model(architecture, features_only=True, out_indices=(-3, -2, -1))
    for name, tensor in module.state_dict().items():
        if name.endswith(("running_var", "gamma", "bn2.weight")):
            tensor.uniform_(0.5, 1.5)
        elif name.endswith("running_mean"):
            tensor.normal_(0, 0.1)
    return Network(architecture, architecture, MEAN, STD, module.state_dict()), module.eval()


ARCHITECTURES = [
    "resnet10t",
    "convnext_atto",
    "mobilenetv3_small_050",
    "tf_mobilenetv3_small_minimal_100",
]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_maps_equal_those_of_the_plain_timm_model(architecture, monkeypatch):
    monkeypatch.setenv("SPPNET_FLOAT32", "1")
    network, module = random_network(architecture)
    pixels = torch.randint(256, (2, 64, 96, 3), dtype=torch.uint8)
    normalised = (pixels / 255 - torch.tensor(MEAN)) / torch.tensor(STD)
    backbone = Backbone([network], CPU)
    expected = module(normalised.permute(0, 3, 1, 2))
    for ours, theirs, level in zip(backbone(pixels), expected, backbone.levels, strict=True):
        torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-4 * theirs.abs().max().item())
        assert ours.shape[1:] == (level.channels, 64 / level.grid.stride, 96 / level.grid.stride)
        assert ours.is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("architecture", ["resnet18", "convnext_atto", "tf_efficientnet_lite0"])
def test_a_cell_is_centred_on_the_pixels_that_it_sees(architecture):
    network, module = random_network(architecture)
    pixels = torch.randn(1, 3, 64, 512, requires_grad=True)
    cell = 30
    finest = module(pixels)[0][..., cell]
    (finest * torch.randn_like(finest)).sum().backward()
    seen = pixels.grad.abs().sum((0, 1, 2)).nonzero()[:, 0]
    assert seen[0] > 0 and seen[-1] < 511
    grid = Backbone([network], CPU).levels[0].grid
    assert grid.to_pixels(cell + 0.5) == (seen[0] + seen[-1] + 1) / 2


def test_a_transformer_lines_up_with_a_convolutional_network():
    transformer = pretrained("vit_small_patch14_dinov2.lvd142m")
    backbone = Backbone([random_network("convnext_atto")[0], transformer], CPU)
    maps = backbone(torch.zeros(1, 64, 96, 3, dtype=torch.uint8))
    assert backbone.multiple == 32
    assert [level.shape[2:] for level in maps] == [(8, 12), (4, 6), (2, 3), *[(4, 6)] * 3]


def test_the_digest_follows_the_weights():
    network, _ = random_network("resnet10t")
    first = Backbone([network], CPU).digest
    assert Backbone([network], CPU).digest == first
    network.weights["bn1.bias"] += 1
    assert Backbone([network], CPU).digest != first


@pytest.mark.parametrize("architecture", ["resnet10t", "vit_tiny_patch16_224"])
def test_a_local_folder_serves_as_a_backbone(architecture, tmp_path):
    module = timm.create_model(architecture)
    timm.models._hub.save_for_hf(module, tmp_path, safe_serialization=True)
    network = pretrained(f"local-dir:{tmp_path}")
    first = next(iter(network.weights.values()))
    assert torch.equal(first, next(module.parameters()).bfloat16())
    assert len(Backbone([network], CPU)(torch.zeros(1, 64, 96, 3, dtype=torch.uint8))) == 3
    (tmp_path / "model.safetensors").write_bytes(b"damaged")
    with pytest.raises(InputError, match="timm cannot load it"):
        pretrained(f"local-dir:{tmp_path}")


def test_unusable_backbones_and_devices_are_named():
    with pytest.raises(InputError, match="backbone no_such_net"):
        pretrained("no_such_net")
    with pytest.raises(InputError, match=r"inception_v3: .* any size"):
        Backbone([random_network("inception_v3")[0]], CPU)
    with pytest.raises(InputError, match="device abacus"):
        checked_device("abacus")
