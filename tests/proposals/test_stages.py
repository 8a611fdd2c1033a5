"""Each stage against an independent implementation."""

import numpy as np
import pytest
import torch
from scipy import ndimage
from skimage import color, data
from skimage.segmentation import felzenszwalb

from sppnet.geometry.boxes import iou
from sppnet.proposals import colours
from sppnet.proposals.grouping import group
from sppnet.proposals.ranking import rank
from sppnet.proposals.regions import describe, pixel_bins
from sppnet.proposals.segmentation import PixelGraph
from sppnet.proposals.smoothing import smooth

PHOTO = data.astronaut()[:256:4, 100:400:4]
PLANES = np.moveaxis(PHOTO, 2, 0).astype(np.float32)


def test_colour_spaces():
    pixels = np.random.default_rng(0).integers(0, 256, (20, 20, 3), dtype=np.uint8)
    pixels[0, :5] = [0, 0, 0], [255, 255, 255], [9, 9, 9], [255, 255, 0], [255, 0, 255]
    hsv, grey = color.rgb2hsv(pixels) * 255, pixels @ [[0.299], [0.587], [0.114]]
    shares = 255 * (pixels[..., :2] / pixels.sum(2, keepdims=True).clip(1))
    for space, expected in {
        colours.hsv: hsv,
        colours.lab: color.rgb2lab(pixels) * [2.55, 1, 1] + [0, 128, 128],
        colours.rgi: np.dstack([shares, grey]),
        colours.hue: hsv[..., [0, 0, 0]],
        colours.intensity: grey[..., [0, 0, 0]],
    }.items():
        planes = space(np.moveaxis(pixels, 2, 0))
        assert planes.dtype == np.float32
        np.testing.assert_allclose(np.moveaxis(planes, 0, 2), expected, atol=0.02)


@pytest.mark.parametrize("height, width", [(64, 75), (1, 1), (2, 40), (40, 1)])
def test_smoothing(height, width):
    planes = PLANES[:, :height, :width]
    expected = ndimage.gaussian_filter(planes, (0, 0.8, 0.8))
    np.testing.assert_allclose(smooth(planes)[:, 1:-1, 1:-1], expected, atol=1e-3)


@pytest.mark.parametrize("k, least", [(50, 1), (50, 50), (100, 20), (300, 10)])
@pytest.mark.parametrize("height, width", [(64, 75), (2, 75), (64, 1)])
def test_segmentation_is_scikit_images(k, least, height, width):
    ours = PixelGraph(smooth(PLANES[:, :height, :width])).segment(k, least)
    theirs = felzenszwalb(PHOTO[:height, :width], scale=k, sigma=0.8, min_size=least)
    assert np.bincount(ours.ravel()).min() >= least
    # Our weights are rounded to 1/128 of a grey level, which may swap two nearly equal edges.
    shared = np.zeros((ours.max() + 1, theirs.max() + 1))
    np.add.at(shared, (ours, theirs), 1)
    assert min(shared.max(0).sum(), shared.max(1).sum()) >= 0.99 * ours.size


@pytest.fixture(scope="module")
def segments():
    smoothed = smooth(PLANES)
    labels = PixelGraph(smoothed).segment(100, 60)
    assert labels.max() > 15
    return labels, describe(labels, *pixel_bins(PLANES, smoothed))


@pytest.fixture(scope="module")
def plain_bins():
    """Each pixel's bin in each of the 3 colour and the 24 texture histograms."""
    blurred = ndimage.gaussian_filter(PLANES.astype(float), (0, 0.8, 0.8))
    down, across = (ndimage.correlate1d(blurred, [-0.5, 0, 0.5], axis) for axis in (1, 2))
    slopes = [across * np.cos(turn) + down * np.sin(turn) for turn in np.arange(8) * np.pi / 4]
    texture = (np.concatenate(slopes) / 3).clip(0, 9).astype(int)
    return (PLANES / 255.01 * 25).astype(int), texture


class PlainRegion:
    def __init__(self, mask, bins):
        self.mask, self.size, self.around = mask, mask.sum(), ndimage.binary_dilation(mask)
        self.colour, self.texture = (
            np.ravel([np.bincount(plane[mask], minlength=25) for plane in planes])
            / (self.size * len(planes))
            for planes in bins
        )

    def similarity(self, other, initials):
        x0, y0, x1, y1 = box_of(self.mask | other.mask)
        size = self.size + other.size
        parts = {
            "C": np.minimum(self.colour, other.colour).sum(),
            "T": np.minimum(self.texture, other.texture).sum(),
            "S": 1 - size / self.mask.size,
            "F": 1 - ((x1 - x0) * (y1 - y0) - size) / self.mask.size,
        }
        return sum(parts[initial] for initial in initials)


def box_of(mask):
    ys, xs = np.nonzero(mask)
    return [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]


@pytest.mark.parametrize("similarities", ["CTSF", "TSF", "C", "T", "S", "F"])
def test_every_merge_is_of_the_most_similar_neighbours(similarities, segments, plain_bins):
    labels, regions = segments
    boxes, merges = group(regions, similarities)
    alive = {n: PlainRegion(labels == n, plain_bins) for n in range(labels.max() + 1)}
    expected_boxes = [box_of(region.mask) for region in alive.values()]
    for a, b in merges:
        scores = {
            (m, n): alive[m].similarity(alive[n], similarities)
            for m in alive
            for n in alive
            if m < n and (alive[m].around & alive[n].mask).any()
        }
        assert scores[min(a, b), max(a, b)] == pytest.approx(max(scores.values()), abs=1e-9)
        mask = alive.pop(a).mask | alive.pop(b).mask
        alive[len(expected_boxes)] = PlainRegion(mask, plain_bins)
        expected_boxes.append(box_of(mask))
    assert len(alive) == 1
    assert boxes.tolist() == expected_boxes


@pytest.mark.parametrize("seed", [0, 1])
def test_ranking(seed, segments):
    hierarchies = [group(segments[1], similarities)[0] for similarities in ("CTSF", "F")]
    heights = [len(boxes) - place for boxes in hierarchies for place in range(len(boxes))]
    draws = np.random.default_rng(seed).random(len(heights)) * heights
    ranks = {}
    for draw, box in sorted(zip(draws, np.concatenate(hierarchies).tolist(), strict=True)):
        if min(box[2] - box[0], box[3] - box[1]) >= 12:
            ranks.setdefault(tuple(box), draw)
    boxes = torch.tensor(list(ranks), dtype=torch.float32)
    overlaps = iou(boxes[:, None], boxes).tril(-1).amax(1).numpy()
    expected = boxes.numpy()[np.argsort(list(ranks.values()) / (1.001 - overlaps) ** 2)]
    assert np.array_equal(rank(hierarchies, (150, 256), seed), expected * [2, 4, 2, 4])
