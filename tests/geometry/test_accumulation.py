import numpy as np
import pytest
import torch
from torchvision.ops import box_iou

from sppnet.geometry.accumulation import accumulate, accumulate_looks
from sppnet.geometry.suppression import Scored, merge_looks


def scored(*rows):
    table = torch.tensor(rows, dtype=torch.float32).reshape(-1, 6)
    return Scored(table[:, :4], table[:, 4], table[:, 5].long())


def literally(found, overlap):
    """The paper's loop: compare every pair, merge the best, start again."""
    boxes, scores, labels = found.boxes.double(), found.scores.double(), found.labels
    while True:
        matches = (box_iou(boxes, boxes) * (labels[:, None] == labels)).triu(1)
        if matches.max() <= overlap:
            order = scores.argsort(descending=True)
            return Scored(boxes[order].float(), scores[order].float(), labels[order])
        a, b = divmod(int(matches.argmax()), len(boxes))
        boxes[a] = (boxes[a] * scores[a] + boxes[b] * scores[b]) / (scores[a] + scores[b])
        scores[a] += scores[b]
        boxes, scores, labels = (p[torch.arange(len(p)) != b] for p in (boxes, scores, labels))


def around_objects(rng, count, objects, spread=0.15, field=200, classes=3):
    centres, sizes = rng.uniform(0, field, (objects, 2)), np.exp(rng.uniform(2, 5, (objects, 2)))
    of = rng.integers(objects, size=count)
    centre = centres[of] + sizes[of] * rng.normal(0, spread, (count, 2))
    half = sizes[of] * np.exp(rng.normal(0, spread, (count, 2))) / 2
    boxes = torch.tensor(np.hstack([centre - half, centre + half])).float()
    return Scored(
        boxes, torch.tensor(rng.uniform(0.01, 1, count)).float(), torch.tensor(of % classes)
    )


@pytest.mark.parametrize("count", [1, 2, 3, 16, 17, 100, 200])
@pytest.mark.parametrize("overlap", [0, 0.3, 0.6])
def test_it_equals_the_literal_algorithm(count, overlap):
    found = around_objects(np.random.default_rng(count), count, 1 + count // 12)
    torch.testing.assert_close(accumulate(found, overlap), literally(found, overlap))


def test_boxes_that_agree_outscore_a_surer_lone_one():
    agreeing = [0, 0, 10, 10, 0.6, 0], [0, 0, 10, 13, 0.3, 0]
    found = scored([50, 50, 60, 60, 0.8, 0], *agreeing, [0, 0, 10, 10, 0.5, 1])
    expected = scored([0, 0, 10, 11, 0.9, 0], [50, 50, 60, 60, 0.8, 0], [0, 0, 10, 10, 0.5, 1])
    torch.testing.assert_close(accumulate(found, 0.5), expected)


def test_nothing_flat_boxes_and_zero_scores():
    assert accumulate(scored(), 0.5).boxes.shape == (0, 4)
    assert len(accumulate_looks([scored(), scored()], 0.5, 2).scores) == 0
    odd = scored(
        [5, 5, 5, 9, 0.5, 0], [5, 5, 5, 9, 0.4, 0], [0, 0, 8, 8, 0, 0], [0, 0, 8, 10, 0, 0]
    )
    merged = accumulate_looks([odd], 0.5, 1)
    assert merged.boxes.tolist() == [[5, 5, 5, 9], [5, 5, 5, 9], [0, 0, 8, 9]]
    assert merged.scores[2] == 0


def test_scores_level_off_at_those_of_suppression():
    crowd, lone = [[0, 0, 10, 10, 0.8, 0]] * 30, [50, 50, 60, 60, 0.9, 0]
    looks = [scored(*crowd, lone), scored(*crowd[:20], lone)]
    assert merge_looks(looks, 0.5).scores.tolist() == pytest.approx([0.9, 0.8])
    assert accumulate_looks(looks, 0.5, 4).scores.tolist() == pytest.approx([0.8, 0.9 / 4], 0.03)


@pytest.mark.parametrize("spread", [0, 0.02])
def test_very_many_boxes_on_one_object(spread):
    """Comparing every pair would need minutes here, or gigabytes."""
    found = around_objects(np.random.default_rng(0), 50_000, 1, spread)
    assert accumulate(found, 0.5).scores.tolist() == pytest.approx([float(found.scores.sum())])
