import numpy as np
import pytest
import timm
import torch
from PIL import Image
from torchvision.transforms import functional

import sppnet
from sppnet.features import tiles
from sppnet.features.schemes import SCHEMES, Optics, as_crops
from sppnet.nets import network
from sppnet.nets.papers import PLANS, Conv, Plan, Pool
from sppnet.tasks.classify import sweeping
from sppnet.tasks.classify.whole import NetClassifier

PHOTO = Image.fromarray(np.random.default_rng(0).integers(256, size=(8, 12, 3), dtype=np.uint8))


@pytest.fixture(autouse=True)
def exact(monkeypatch):
    monkeypatch.setenv("SPPNET_FLOAT32", "1")
    monkeypatch.setitem(
        PLANS, "unpadded", Plan((Conv(8, 3), Pool(2, 2), Conv(8, 3)), 30, 4, (8, 8))
    )


def unpadded(seed=0, levels=None, classes=("a", "b", "c")):
    """With no padding, a window of its maps holds exactly what a crop's maps would."""
    torch.manual_seed(seed)
    net = network("unpadded", 3, levels=levels)
    net.head[-1].weight.data *= 0.1
    fields = {"threshold": 0.5, "value_range": None, "learnt_from": frozenset()}
    return NetClassifier.of(net, torch.device("cpu"), classes=classes, class_ids=classes, **fields)


def by_crops(model, pixels, step):
    net, side = model.backbone.source, model.optics.side
    given = (torch.tensor(pixels).permute(2, 0, 1) / 255 - net.design.mean[0]) / net.design.std[0]
    crops = given.unfold(1, side, step).unfold(2, side, step).permute(1, 2, 0, 3, 4)
    return net(crops.flatten(0, 1)).softmax(1).unflatten(0, crops.shape[:2]).permute(2, 0, 1)


def test_the_schemes_have_the_papers_numbers_of_views():
    sights = {name: scheme(Optics(224, 16), (500, 375)) for name, scheme in SCHEMES.items()}
    counts = {name: sum(len(sight.windows) for sight in own) for name, own in sights.items()}
    assert [counts[name] for name in ("centre", "ten-crop", "ten-crop+whole")] == [1, 10, 12]
    assert (counts["ten-maps"], counts["six-scales"]) == (10, 96 + 2)
    assert len({sight.view for sight in sights["six-scales"]}) == 12
    assert len(Optics(221, 12).dense_views((500, 375), 6)) == 12
    heights = [view.canvas[1] for view in Optics(221, 12).dense_views((500, 375), 4)[::2]]
    assert heights == [245, 281, 389, 461]


def test_ten_crops_equal_torchvisions_on_timms_own_network():
    picture = PHOTO.resize((300, 256))
    theirs = timm.create_model("resnet18.a1_in1k", pretrained=True).eval().requires_grad_(False)
    statistics = theirs.pretrained_cfg["mean"], theirs.pretrained_cfg["std"]
    pixels = functional.normalize(functional.to_tensor(picture), *statistics)
    expected = theirs(torch.stack(functional.ten_crop(pixels, 224))).softmax(1).mean(0)
    ours = sppnet.load("timm/resnet18.a1_in1k").using(views="ten-crop")
    np.testing.assert_allclose(ours.probabilities(picture), expected, atol=1e-5)
    assert ours.classes[1] == "goldfish" and len(set(ours.classes)) == 1000
    assert len(ours.predict(picture)) == 5


@pytest.mark.parametrize("levels", [None, (3, 2, 1)])
def test_views_on_maps_equal_crops_without_padding(levels):
    model, picture = unpadded(levels=levels), PHOTO.resize((54, 34))
    sights = SCHEMES["ten-maps"](model.optics, picture.size)
    crops = [crop for sight in sights for crop in as_crops(sight)]
    assert len(crops) == 10
    on_maps = model.averaged(picture, sights)
    np.testing.assert_allclose(on_maps, model.averaged(picture, crops), atol=1e-5)
    assert abs(on_maps - model.averaged(picture, crops[:1])).max() > 1e-4


@pytest.mark.parametrize(("views", "step"), [("dense", 2), ("dense-coarse", 6)])
def test_dense_views_take_the_mean_of_each_views_spatial_maxima(views, step):
    model, picture = unpadded().using(views=views, scales=2), PHOTO.resize((120, 80))
    seen = model.optics.dense_views(picture.size, 2)
    pixels = sppnet.features.extraction.render(picture, seen, None)
    total = sum(by_crops(model, one, step).amax((1, 2)) for one in pixels)
    np.testing.assert_allclose(model.probabilities(picture), total / total.sum(), atol=1e-5)


@pytest.mark.parametrize("side", [1536, 300, 260])
@pytest.mark.parametrize(("levels", "fine", "step"), [(None, False, 6), ((2, 1), True, 2)])
def test_a_scan_equals_the_crops_in_tiles_of_any_size(monkeypatch, side, levels, fine, step):
    monkeypatch.setattr(sweeping, "tiles_of", lambda *given: tiles.tiles_of(*given, side))
    model, picture = unpadded(levels=levels), PHOTO.resize((604, 45))
    scan = model.scan(picture, fine=fine)
    np.testing.assert_allclose(scan.scores, by_crops(model, np.array(picture), step), atol=1e-5)
    assert (scan.x[:2].tolist(), scan.y[0], scan.window) == ([15, 15 + step], 15, (30, 30))


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (600, 30)])
def test_any_shape_of_image_gives_probabilities(size):
    model, picture = unpadded(), PHOTO.resize(size)
    for views in (*SCHEMES, "dense", "dense-coarse"):
        assert model.using(views=views).predict(picture).scores.sum() == pytest.approx(1)
    assert model.scan(picture, ["b"]).draw().mode == "RGB"
    assert np.isfinite(sppnet.Inspector(model).maps(picture, "logits").values).all()


def test_an_ensemble_averages_classes_of_the_same_name():
    first, second = unpadded(), unpadded(1, classes=("c", "a", "b"))
    expected = (first.probabilities(PHOTO) + second.probabilities(PHOTO)[[1, 2, 0]]) / 2
    np.testing.assert_allclose(first.combined_with([second]).probabilities(PHOTO), expected)
    with pytest.raises(sppnet.InputError, match="only if they have the same classes"):
        first.combined_with([unpadded(classes=("a", "b", "x"))])


def test_layers_give_what_the_network_computes_before_any_fusing():
    theirs = timm.create_model("resnet18.a1_in1k", pretrained=True).eval().requires_grad_(False)
    picture = PHOTO.resize((256, 224))
    statistics = theirs.pretrained_cfg["mean"], theirs.pretrained_cfg["std"]
    pixels = functional.normalize(functional.to_tensor(picture), *statistics)[None]
    inspector = sppnet.Inspector(sppnet.load("resnet18.a1_in1k"))
    for layer, expected in ("conv1", theirs.conv1(pixels)), (None, theirs.forward_features(pixels)):
        np.testing.assert_allclose(inspector.maps(picture, layer).values, expected[0], atol=1e-3)

    model, picture = unpadded(), PHOTO.resize((60, 42))
    logits = sppnet.Inspector(model).maps(picture, "logits")
    scan = model.scan(picture)
    np.testing.assert_allclose(torch.tensor(logits.values).softmax(0), scan.scores, atol=1e-5)
    np.testing.assert_allclose(logits.x, scan.x)
