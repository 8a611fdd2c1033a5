from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from sppnet.data import Detections, LabelledImage, LabelSet
from sppnet.errors import InputError
from sppnet.metrics import ap_interval, best_threshold, coco_scores

CLASSES = ("a", "b", "c", "unused")


def labelled(boxes, labels=0, ignored=False, crowd=False):
    boxes = np.float32(boxes).reshape(-1, 4)
    columns = (np.broadcast_to(column, len(boxes)) for column in (labels, ignored, crowd))
    return LabelledImage(Path("a.jpg"), 999, 999, boxes, *columns, id=0)


def label_set(*images):
    return LabelSet(images, CLASSES, (1, 2, 3, 4), "COCO", Path("labels.json"))


def found(boxes, scores=0.9, labels="a"):
    boxes = np.float32(boxes).reshape(-1, 4)
    scores, labels = (np.broadcast_to(c, len(boxes)) for c in (np.float32(scores), labels))
    return Detections(boxes, scores, labels, CLASSES[::-1], 999, 999, "a.jpg")


def grid(count):
    return [[x * 20, 0, x * 20 + 10, 10] for x in range(count)]


def random_case(seed, images=12):
    """Crowded scenes on a coarse grid, so that overlaps and scores often tie."""
    rng = np.random.default_rng(seed)
    truth, results = [], []
    for count in rng.integers(0, 12, images):
        corners = rng.integers(0, 10, (count, 2))
        boxes = np.hstack([corners, corners + rng.integers(8, 14, (count, 2))])
        labels, kind = rng.integers(0, 3, count), rng.random(count)
        truth.append(labelled(boxes, labels, kind < 0.25, kind < 0.1))
        copies = rng.integers(0, max(count, 1), 2 * count)
        names = np.where(rng.random(2 * count) < 0.8, labels[copies], rng.integers(0, 4, 2 * count))
        jittered = boxes[copies] + rng.integers(-1, 2, (2 * count, 4))
        results.append(found(jittered, rng.random(2 * count).round(1), np.array(CLASSES)[names]))
    return label_set(*truth), results


def pycocotools_precision(truth, results):
    def entry(image_id, label, box):
        x0, y0, x1, y1 = box.tolist()
        return {"image_id": image_id, "category_id": int(label), "bbox": [x0, y0, x1 - x0, y1 - y0]}

    # pycocotools has no `difficult`, but treats an area out of its range in just that way.
    annotations = [
        entry(i, label, box) | {"iscrowd": int(crowd), "area": -1 if ignored else 1}
        for i, im in enumerate(truth.images)
        for box, label, ignored, crowd in zip(
            im.boxes, im.labels, im.ignored, im.crowd, strict=True
        )
    ]
    labels = COCO()
    labels.dataset = {
        "info": {},
        "images": [{"id": i} for i in range(len(results))],
        "categories": [{"id": i} for i in range(len(CLASSES))],
        "annotations": [annotation | {"id": i} for i, annotation in enumerate(annotations, 1)],
    }
    labels.createIndex()
    rows = [
        entry(i, CLASSES.index(name), box) | {"score": float(score)}
        for i, result in enumerate(results)
        for box, name, score in zip(result.boxes, result.labels, result.scores, strict=True)
    ]
    evaluation = COCOeval(labels, labels.loadRes(rows), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    return evaluation.eval["precision"][:, :, :3, 0, -1]  # threshold, recall, class


@pytest.mark.parametrize("seed", range(10))
def test_equal_to_pycocotools(seed):
    truth, results = random_case(seed)
    scores, expected = coco_scores(truth, results), pycocotools_precision(truth, results)
    assert list(scores.per_class) == ["a", "b", "c"]
    rows = zip(scores.per_class.values(), np.moveaxis(expected, 2, 0), strict=True)
    for ours, theirs in ((scores, expected), *rows):
        figures = theirs.mean(), theirs[0].mean(), theirs[5].mean()
        assert (ours.ap, ours.ap50, ours.ap75) == pytest.approx(figures, abs=1e-12)


def test_nothing_found_scores_zero_and_there_is_no_cap():
    truth = label_set(labelled(grid(1500)))
    assert coco_scores(truth, [found([])]).ap == 0
    assert coco_scores(truth, [found(grid(1500))]).ap == 1


def test_difficult_and_crowd_objects_are_neither_hits_nor_misses():
    boxes = [*grid(3), [100, 0, 200, 100]]
    truth = label_set(labelled(boxes, 0, [False, True, True, True], [False, False, False, True]))
    in_crowd = [[110, 10, 120, 20], [130, 10, 140, 20]]
    assert coco_scores(truth, [found([*in_crowd, boxes[1], boxes[0]])]).ap == 1
    assert coco_scores(truth, [found([*in_crowd, boxes[1]])]).ap == 0


def test_objects_in_unreadable_images_are_misses():
    truth = replace(label_set(labelled(grid(2))), lost={"a": 2, "b": 1})
    scores = coco_scores(truth, [found(grid(2))])
    assert (scores.per_class["a"].ap, scores.per_class["b"].ap) == (pytest.approx(51 / 101), 0)
    assert scores.per_class["a"].objects == 4


def test_labels_that_cannot_be_scored_are_refused():
    with pytest.raises(InputError, match="none of its classes"):
        coco_scores(label_set(labelled(grid(1))), [replace(found([]), classes=("0",))])
    with pytest.raises(InputError, match="no objects"):
        coco_scores(label_set(labelled([])), [found([])])


def test_the_interval_agrees_with_scoring_resampled_sets():
    truth, results = random_case(0, images=8)
    rng = np.random.default_rng(1)
    aps = [
        coco_scores(label_set(*(truth.images[i] for i in draw)), [results[i] for i in draw]).ap
        for draw in rng.integers(0, 8, (200, 8))
    ]
    interval = ap_interval(truth, results)
    reflected = 2 * coco_scores(truth, results).ap - np.quantile(aps, [0.975, 0.025])
    assert interval == pytest.approx(reflected, abs=0.04)
    assert interval == ap_interval(truth, results) != ap_interval(truth, results, seed=1)


def test_the_interval_survives_draws_with_no_objects():
    truth = label_set(labelled(grid(1)), labelled([]))
    assert ap_interval(truth, [found(grid(1)), found([])]) == (1, 1)


def test_the_threshold_is_midway_between_hits_and_false_alarms():
    truth = label_set(labelled(grid(2)))
    results = [found(grid(4), [0.9, 0.6, 0.2, 0.1])]
    assert best_threshold(truth, results) == pytest.approx(0.4, abs=0.01)
    assert best_threshold(truth, [found([])]) == 0.5
