import numpy as np
import pytest
import torch
from PIL import Image
from scenes import shapes_picture
from torch.nn.functional import normalize

import sppnet
from sppnet.tasks.search import Embedder
from sppnet.tasks.search.codes import best_region, encoded, encoded_queries
from sppnet.tasks.search.embedding import default_embedder
from sppnet.tasks.search.regions import filling_view, pyramid


@pytest.fixture(scope="module")
def embedder():
    return default_embedder(torch.device("cpu"))


@pytest.fixture(scope="module")
def scene():
    return shapes_picture(np.random.default_rng(0))[0].resize((256, 256))


def test_a_vector_is_the_mean_of_the_cells_under_its_box(embedder, scene):
    maps = embedder.backbone(torch.tensor(embedder.decode(scene).pixels)[None])
    # The network sees 512 pixels, and its cells are centred on multiples of their stride.
    fine, coarse = maps[1].float()[0], maps[2].float()[0]
    weights = torch.tensor([0.5, 1, 1, 1, 0.5])
    fine = (fine[:, 5:10, 1:6] * weights * weights[:, None]).sum((1, 2))
    parts = 0.5 * normalize(fine, dim=0), normalize(coarse[:, 3:5, 1:3].mean((1, 2)), dim=0)
    vectors = sppnet.embed(scene, [[0, 0, 999, 999], np.array([16.5, 80.5, 80.5, 144.5]) / 2])
    assert (vectors.shape, vectors.dtype) == ((2, 1072), np.float32)
    np.testing.assert_allclose(vectors[1], normalize(torch.cat(parts), dim=0), atol=1e-5)
    np.testing.assert_allclose(vectors[:1], sppnet.embed(np.asarray(scene)), atol=1e-6)


def test_odd_images_and_boxes_give_unit_vectors(embedder, scene):
    images = [Image.new("L", (1, 1)), Image.new("RGB", (3, 900), "red"), scene]
    boxes = [None, torch.tensor([[2.9999, 899.9999, 3, 900]]), []]
    found = sppnet.embed(images, boxes)
    assert [vectors.shape for vectors in found] == [(1, 1072), (1, 1072), (0, 1072)]
    np.testing.assert_allclose(np.linalg.norm(np.concatenate(found), axis=1), 1, atol=1e-5)


def test_a_dim_16_bit_image_keeps_its_contrast(embedder, tmp_path):
    ramp = np.tile(np.arange(4000, 4256, dtype=np.uint16), (256, 1))
    Image.fromarray(ramp).save(tmp_path / "deep.png")
    for image in ramp, tmp_path / "deep.png":
        assert np.ptp(embedder.decode(image).pixels) == 255


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        ([0, 0, np.nan, 5], "row 1: is not finite"),
        ([5, 0, 5, 5], "row 1: needs x0 < x1"),
        ([300, 0, 400, 5], "row 1: lies outside the 256x256"),
        ([1, 2, 3], "four numbers"),
    ],
)
def test_a_bad_box_is_named(scene, box, cause):
    with pytest.raises(sppnet.InputError, match=cause):
        sppnet.embed(scene, [[0, 0, 9, 9], box])


@pytest.mark.parametrize("size", [(1, 1), (500, 375), (3, 900), (100_000, 1)])
def test_the_pyramid_is_bounded_and_stays_inside_the_image(size):
    view = filling_view(size, 512, 32)
    boxes = pyramid(view)
    assert np.prod(view.canvas) < 1.3 * 512**2
    assert 50 < len(boxes) < 200
    assert boxes[0].tolist() == [0, 0, *size]
    assert (boxes[:, :2] >= 0).all() and (boxes[:, 2:] <= size).all()
    assert (boxes[:, :2] < boxes[:, 2:]).all()


@pytest.mark.parametrize("width", [5, 32, 1072])
def test_the_kernel_agrees_with_numpy(width):
    rng = np.random.default_rng(width)
    for shift in 0, 0, 0, 100:  # the last has nearly every code at its limit
        vectors = normalize(torch.tensor(rng.normal(shift, 1, (22, width)))).numpy()
        cosines = (vectors[:2] @ vectors[2:].T).max(0)
        codes = np.frombuffer(encoded(vectors[2:]), np.int8)
        score, place = best_region(codes, encoded_queries(vectors[:2]))
        assert score == pytest.approx(cosines.max(), abs=0.004)
        assert score == pytest.approx(cosines[place], abs=0.004)


def test_a_packed_network_answers_the_same_without_the_hub(embedder, scene, monkeypatch):
    monkeypatch.delattr("sppnet.tasks.search.embedding.pretrained")
    rebuilt, picture = Embedder.unpacked(embedder.packed()), embedder.decode(scene)
    np.testing.assert_array_equal(rebuilt.vectors(picture), embedder.vectors(picture))
