from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression, Ridge

from sppnet.data import LabelledImage
from sppnet.features.store import MapStore
from sppnet.learn.box_regression import fit_moves, moved, moves
from sppnet.tasks.detect_spp.batches import batches
from sppnet.tasks.detect_spp.judging import platt
from sppnet.tasks.detect_spp.preparing import examples_of

OBJECTS = np.float32([[0, 0, 64, 64], [128, 0, 192, 64]])  # the second is difficult
# IoU with the first: 0.67, 0.4, 0.25. Then the difficult one, and nothing.
PROPOSALS = np.float32(
    [[0, 0, 96, 64], [0, 0, 80, 128], [0, 0, 128, 128], [128, 0, 192, 64], [140, 90, 190, 128]]
)


@pytest.fixture
def example(model):
    flags = np.array([False, True]), np.zeros(2, bool)
    image = LabelledImage(Path("a.png"), 192, 128, OBJECTS, np.array([0, 1]), *flags, id=0)
    given = model.using(proposals=lambda _: PROPOSALS, sizes=[128])
    [example] = examples_of(given, [image], ["a"], MapStore())
    channels = model.heads.narrowing.width
    example.store["a", example.windows.views[0]] = [torch.randn(1, channels, 8, 12).bfloat16()]
    return example


def test_negatives_keep_clear_of_their_class_and_of_difficult_objects(example):
    clear = example.negatives(2)[example.windows.of_box]
    assert clear[:, 0].tolist() == [False, False, False, True, True, True]
    assert clear[:, 1].tolist() == [True, True, True, True, False, True]


def test_tuning_takes_a_quarter_positives_and_never_a_difficult_object(model, example):
    rows = example.windows.of_box
    assert set(example.roles.positives) == set(rows[:2])
    assert set(example.roles.background) == set(rows[[2, 3, 5]])
    batch = next(batches(model, [example], np.random.default_rng(0)))
    assert batch.labels.bincount().tolist() == [128, 0, 384]
    assert batch.pooled.shape[:2] == (512, 50)


def test_a_move_takes_a_window_onto_its_object():
    window, target = torch.tensor([0.0, 0, 10, 20]), torch.tensor([0.0, 10, 20, 30])
    assert moves(window, target).tolist() == pytest.approx([0.5, 0.5, np.log(2), 0])
    torch.testing.assert_close(moved(window, moves(window, target)), target)


def test_regression_equals_scikit_learns_ridge_with_a_shared_part():
    torch.manual_seed(0)
    features, targets = ([torch.randn(n, width) for n in (40, 1, 0)] for width in (5, 4))
    design = torch.cat([torch.block_diag(*features), torch.cat(features)], 1)
    ridge = Ridge(alpha=3, fit_intercept=False).fit(design, torch.cat(targets))
    parts = torch.from_numpy(ridge.coef_).float().T.reshape(4, 5, 4)
    found = fit_moves(features, targets, 3)
    torch.testing.assert_close(found, parts[:3] + parts[3], atol=1e-4, rtol=0)


def test_calibration_is_logistic_regression_and_always_rises():
    rng = np.random.default_rng(0)
    margins = rng.normal(size=5000)
    hit = rng.logistic(size=5000) < 3 * margins - 1
    theirs = LogisticRegression(C=1e6).fit(margins[:, None], hit)
    assert platt(margins, hit) == pytest.approx(
        (theirs.coef_[0, 0], theirs.intercept_[0]), abs=0.02
    )
    assert platt(margins, ~hit)[0] > 0
    assert np.isfinite(platt(margins[:0], hit[:0])).all()
