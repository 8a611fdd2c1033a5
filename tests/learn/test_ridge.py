import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import Ridge

from sppnet.learn.calibration import calibrate
from sppnet.learn.ridge import fit_ridge, left_out


def problem(rows, features):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, features)) / features**0.5
    y = x @ rng.normal(size=(features, 3)) + rng.normal(size=(rows, 3)) + 2
    return x + 0.1, y


@pytest.mark.parametrize("features", [5, 60])
def test_leaving_out_equals_fitting_without_each_row(features):
    x, y = problem(20, features)
    for penalty, scores in zip((0.1, 3), left_out(x @ x.T, y, (0.1, 3)), strict=True):
        for row in 0, 7, 19:
            others = np.arange(20) != row
            expected = Ridge(penalty).fit(x[others], y[others]).predict(x[[row]])
            np.testing.assert_allclose(scores[[row]], expected, atol=1e-8)


@pytest.mark.parametrize(("block", "error"), [(2000, 1e-9), (70, 0.03)])
@pytest.mark.parametrize("features", [100, 900])
def test_the_fit_equals_scikit_learns(features, block, error):
    x, y = problem(300, features)
    weights, intercepts = fit_ridge(x.__getitem__, y, 0.5, block)
    expected = Ridge(0.5).fit(x, y)
    assert np.linalg.norm(weights - expected.coef_.T) < error * np.linalg.norm(expected.coef_)
    np.testing.assert_allclose(x @ weights + intercepts, expected.predict(x), atol=3 * error)


def test_calibration_recovers_the_line_that_made_the_labels():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(4000, 4)) / 5
    labels = np.array([rng.multinomial(1, row) for row in softmax(9 * scores, 1)])
    assert calibrate(scores, labels, False).slope == pytest.approx(9, rel=0.08)
    labels = (rng.random(scores.shape) < expit(6 * scores - 1)).astype(float)
    labels[:1000, 0] = 0.5
    line = calibrate(scores, labels, True)
    assert (line.slope, line.shift) == pytest.approx((6, -1), rel=0.08)


def test_ten_images_with_no_mistake_claim_no_certainty():
    labels = np.eye(2).repeat(5, 0)
    assert softmax(calibrate(labels, labels, False).slope * labels[0])[0] == pytest.approx(
        11 / 12, abs=0.01
    )
