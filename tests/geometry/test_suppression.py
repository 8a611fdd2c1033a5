import pytest
import torch
from torchvision.ops import box_iou, nms

from sppnet.geometry.boxes import around
from sppnet.geometry.suppression import Scored, joined, merge_looks, suppress


def clusters(count, span, seed):
    """Shaken copies of boxes of all sizes and shapes, some at negative coordinates."""
    rand = torch.Generator().manual_seed(seed)
    shared = torch.rand(count // 5, 4, generator=torch.Generator().manual_seed(0)).repeat(5, 1)
    size = 2 ** (11 * shared[:, :1] - 2 + 3 * shared[:, 1:2] * torch.tensor([1, -1]))
    boxes = around((shared[:, 2:] - 0.3) * span, size)
    boxes += size.repeat(1, 2) * (torch.rand(count, 4, generator=rand) - 0.5) / 2
    scores, labels = torch.rand(count, generator=rand), torch.randint(2, (count,), generator=rand)
    return Scored(boxes, scores, labels)


@pytest.mark.parametrize("overlap", [0, 0.1, 0.3, 0.65, 1])
def test_suppression_equals_torchvisions(overlap):
    found = clusters(2000, 900, 1)
    classes = [found.rows(found.labels == label) for label in (0, 1)]
    kept = joined([one.rows(nms(one.boxes, one.scores, overlap)) for one in classes])
    torch.testing.assert_close(suppress(found, overlap), kept.rows(kept.scores.argsort().flip(0)))


def test_merging_equals_comparing_every_pair():
    looks = [suppress(clusters(500, 400, seed), 0.5) for seed in (1, 2, 3)]
    leaders, boxes, totals = suppress(joined(looks), 0.5), 0, 0
    for look in looks:
        same = (box_iou(leaders.boxes, look.boxes) > 0.5) & (leaders.labels[:, None] == look.labels)
        scores, best = (same * look.scores).max(1)
        boxes, totals = boxes + scores[:, None] * look.boxes[best], totals + scores
    expected = Scored(boxes / totals[:, None], totals / 3, leaders.labels)
    expected = expected.rows(totals.argsort(descending=True, stable=True))
    torch.testing.assert_close(merge_looks(looks, 0.5), expected, atol=1e-3, rtol=0)


def test_a_hundred_thousand_objects_far_from_the_origin_stay_apart():
    corners = 200_000 + 10 * torch.cartesian_prod(torch.arange(400.0), torch.arange(250.0))
    boxes = torch.cat([corners, corners + 10], 1)
    look = Scored(boxes, torch.full((100_000,), 0.5), torch.full((100_000,), 79))
    merged = merge_looks([look, look._replace(boxes=boxes + 1)], 0.65)
    assert torch.equal(merged.boxes, boxes + 0.5) and (merged.scores == 0.5).all()
