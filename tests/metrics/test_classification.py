from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

from sppnet.data import Classification, LabelledImage, LabelSet
from sppnet.metrics.classification import classification_scores

NAMES = tuple("abcdefgh")


def truth(labels, difficult=(), lost=None):
    images = []
    for place, own in enumerate(labels):
        ignored = np.array([(place, label) in difficult for label in own], bool)
        boxes = np.tile(np.float32([0, 0, 9, 9]), (len(own), 1))
        images.append(
            LabelledImage(Path(), 9, 9, boxes, np.array(own, int), ignored, ignored & False, place)
        )
    return LabelSet(tuple(images), NAMES, NAMES, "test", Path(), lost=lost or {})


def answers(scores):
    orders = np.argsort(-scores)
    return [
        Classification(row[order], np.array(NAMES)[order], NAMES, False, 9, 9, "")
        for row, order in zip(scores, orders, strict=True)
    ]


def test_accuracy_and_confusion_equal_scikit_learns():
    rng = np.random.default_rng(0)
    labels = rng.integers(8, size=200)
    scores = rng.random((200, 8)) + 0.3 * np.eye(8)[labels]
    ours = classification_scores(truth(labels[:, None]), answers(scores))
    assert ours.top1 == pytest.approx(metrics.accuracy_score(labels, scores.argmax(1)))
    assert ours.top5 == pytest.approx(metrics.top_k_accuracy_score(labels, scores, k=5))
    recalls = metrics.recall_score(labels, scores.argmax(1), average=None)
    assert [row.top1 for row in ours.per_class.values()] == pytest.approx(recalls)
    matrix = [[ours.confusion[name].get(other, 0) for other in NAMES] for name in NAMES]
    assert matrix == metrics.confusion_matrix(labels, scores.argmax(1)).tolist()


def test_average_precision_by_hand():
    # Ranked for class a: has it twice, only a difficult one, has none, has it.
    scores = np.zeros((4, 8))
    scores[:, 0] = 0.9, 0.8, 0.7, 0.6
    labels = truth([[0, 0], [0], [], [0]], difficult={(1, 0)})
    assert classification_scores(labels, answers(scores)).ap == pytest.approx((1 + 2 / 3) / 2)
    eleven = classification_scores(labels, answers(scores), "voc07")
    assert eleven.ap == pytest.approx((6 + 5 * 2 / 3) / 11)


def test_unreadable_images_count_as_mistakes():
    scores = classification_scores(truth([[0]], lost={"a": 1, "b": 2}), answers(np.eye(8)[:1]))
    assert (scores.top1, scores.per_class["a"].top1, scores.per_class["b"].images) == (0.25, 0.5, 2)
