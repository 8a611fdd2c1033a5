import torch
from torchvision.ops import box_iou, generalized_box_iou

from sppnet.geometry.boxes import around, iou, iou_and_giou
from sppnet.geometry.suppression import Scored, merge_looks
from sppnet.learn.layers import Projection, join_cells, split_cells
from sppnet.learn.muon import orthogonalised


def test_overlaps_equal_torchvisions():
    torch.manual_seed(0)
    a, b = (around(torch.rand(n, 2) * 9, torch.rand(n, 2) * 9 + 0.1) for n in (30, 20))
    torch.testing.assert_close(iou(a[:, None], b), box_iou(a, b))
    torch.testing.assert_close(iou_and_giou(a[:, None], b)[1], generalized_box_iou(a, b))


def scored(*rows):
    table = torch.tensor(rows).view(-1, 6).float()
    return Scored(table[:, :4], table[:, 4], table[:, 5].long())


def test_looks_average_what_they_agree_on():
    first = scored([0, 0, 10, 10, 0.9, 0], [1, 0, 10, 10, 0.5, 0], [0, 0, 10, 10, 0.6, 1])
    second = scored([0, 0, 10, 14, 0.3, 0], [50, 50, 60, 60, 0.8, 0])
    expected = scored([0, 0, 10, 11, 0.4, 0], [50, 50, 60, 60, 0.8 / 3, 0], [0, 0, 10, 10, 0.2, 1])
    torch.testing.assert_close(merge_looks([first, second, scored()], 0.6), expected)
    assert len(merge_looks([scored(), scored()], 0.6).boxes) == 0


def test_muon_keeps_singular_vectors_and_evens_their_values():
    torch.manual_seed(0)
    matrices = [torch.randn(shape) * 7 for shape in [(8, 40), (40, 8), (12, 30)]]
    for matrix, result in zip(matrices, orthogonalised(matrices), strict=True):
        left, _, right = torch.linalg.svd(matrix, full_matrices=False)
        core = left.T @ result @ right.T
        torch.testing.assert_close(core, core.diag().diag(), atol=1e-3, rtol=0)
        assert core.diag().min() > 0.6 and core.diag().max() < 1.3
    assert not orthogonalised([torch.zeros(4, 6)])[0].any()


def test_a_projection_acts_on_standardised_channels():
    torch.manual_seed(0)
    maps = torch.randn(1, 5, 10, 10) * 30 + torch.arange(5.0).view(5, 1, 1) * 100
    projection = Projection(5, 3, 0.5).eval()
    projection.calibrate([maps])
    cells = maps.permute(0, 2, 3, 1)
    standard = (cells - cells.mean((1, 2))) / cells.std((1, 2), correction=0)
    torch.testing.assert_close(projection(cells), projection.linear(standard), atol=0.03, rtol=0)


def test_joining_cells_gathers_each_two_by_two_block():
    fine = torch.arange(24.0).view(1, 4, 6, 1)
    assert join_cells(fine)[0, 1, 2].tolist() == [16, 17, 22, 23]
    assert torch.equal(split_cells(join_cells(fine)), fine)
