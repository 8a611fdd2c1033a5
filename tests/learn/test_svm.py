import numpy as np
import pytest
from sklearn.svm import LinearSVC

from sppnet.learn.svm import fit_svm


def problem(seed, rows=300, width=20):
    rng = np.random.default_rng(seed)
    positive = rng.random(rows) < 0.2
    return (rng.normal(size=(rows, width)) + 0.6 * positive[:, None]).astype(np.float32), positive


@pytest.mark.parametrize(("seed", "cost", "bias_feature"), [(0, 0.001, 10), (1, 0.1, 1), (2, 1, 3)])
def test_equal_to_scikit_learn(seed, cost, bias_feature):
    features, positive = problem(seed)
    costs = cost * np.where(positive, 2, 1)
    ours = fit_svm(features, positive, costs, bias_feature=bias_feature, tolerance=1e-4)
    settings = {"class_weight": {True: 2}, "intercept_scaling": bias_feature, "random_state": 0}
    theirs = LinearSVC(loss="hinge", C=cost, tol=1e-6, max_iter=10**6, **settings)
    theirs.fit(features, positive)
    assert ours.weights == pytest.approx(theirs.coef_[0], abs=2e-3)
    assert ours.bias == pytest.approx(theirs.intercept_[0], abs=2e-3)


def test_a_fit_that_starts_from_an_earlier_one_reaches_the_same_answer():
    features, positive = problem(3)
    costs = np.full(300, 0.05)
    early = fit_svm(features[:100], positive[:100], costs[:100])
    warm = fit_svm(features, positive, costs, duals=np.pad(early.duals, (0, 200)), tolerance=1e-4)
    cold = fit_svm(features, positive, costs, tolerance=1e-4)
    assert warm.weights == pytest.approx(cold.weights, abs=2e-3)


def test_one_sign_alone_and_blank_features_still_give_a_margin():
    svm = fit_svm(np.zeros((3, 4), np.float32), np.ones(3, bool), np.ones(3))
    assert (svm.weights.tolist(), svm.bias) == ([0] * 4, pytest.approx(1))
