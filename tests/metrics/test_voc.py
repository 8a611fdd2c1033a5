from pathlib import Path

import numpy as np
import pytest

from sppnet.data import Detections, LabelledImage, LabelSet
from sppnet.errors import InputError
from sppnet.metrics import coco_scores, detection_scores


def scene(objects, boxes, scores, difficult=False, crowd=False, name="a"):
    """Labels and results for one image with one class."""
    objects = np.float32(objects).reshape(-1, 4)
    columns = (np.broadcast_to(column, len(objects)) for column in (0, difficult, crowd))
    image = LabelledImage(Path("a.jpg"), 999, 999, objects, *columns, id=0)
    names = np.broadcast_to(name, len(scores))
    found = Detections(np.float32(boxes), np.array(scores), names, ("a", "b"), 999, 999, "a.jpg")
    return LabelSet((image,), ("a",), (1,), "VOC", Path("voc")), [found]


def devkit_ap(image, found, least, eleven):
    """The development kit's procedure, one detection at a time."""

    def iou(a, b):
        shared = np.prod((np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0))
        return float(shared) / float(np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)

    taken, hits = set(), []
    for box in found.boxes[np.argsort(-found.scores)]:
        overlaps = [iou(box, other) for other in image.boxes]
        best = int(np.argmax(overlaps))
        if overlaps[best] < least:
            hits.append(False)
        elif not image.ignored[best]:
            hits.append(best not in taken)
            taken.add(best)
    recall = np.cumsum(hits) / (~image.ignored).sum()
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    if eleven:
        return np.mean([precision[recall >= tenth / 10].max(initial=0) for tenth in range(11)])
    return sum(step * precision[i:].max() for i, step in enumerate(np.diff(recall, prepend=0)))


@pytest.mark.parametrize("metric", ["voc07", "voc12"])
@pytest.mark.parametrize("seed", range(6))
def test_equal_to_the_devkit_procedure(seed, metric):
    rng = np.random.default_rng(seed)
    corners = rng.integers(0, 14, (14, 2))
    objects = np.hstack([corners, corners + rng.integers(8, 14, (14, 2))])
    boxes = objects[rng.integers(0, 14, 30)] + rng.integers(-2, 3, (30, 4))
    truth, results = scene(objects, boxes, rng.random(30), difficult=np.arange(14) >= 10)
    scores = detection_scores(truth, results, metric)
    expected = [devkit_ap(truth.images[0], results[0], t, metric == "voc07") for t in (0.5, 0.75)]
    assert [scores.ap50, scores.ap75] == pytest.approx(expected, abs=1e-12)


def test_voc_gives_no_second_choice_where_coco_does():
    case = scene([[0, 0, 10, 10], [0, 2, 10, 12]], [[0, 0, 10, 10]] * 2, [0.9, 0.8])
    assert detection_scores(*case).ap50 == coco_scores(*case).ap50 == 1
    assert detection_scores(*case, "voc12").ap50 == 0.5
    assert detection_scores(*case, "voc07").ap50 == pytest.approx(6 / 11)


def test_a_crowd_absorbs_boxes_but_not_the_hit_on_an_object_inside_it():
    objects, flags = [[0, 0, 10, 10], [0, 0, 99, 99]], [False, True]
    case = scene(objects, [[50, 50, 60, 60], [0, 0, 10, 9]], [0.9, 0.8], flags, flags)
    assert detection_scores(*case, "voc12").ap50 == 1


def test_unknown_classes_are_noted_and_unknown_metrics_refused():
    case = scene([0, 0, 10, 10], [[0, 0, 10, 10]], [0.9], name="b")
    assert detection_scores(*case).notes == ("Not among the labels' classes, so not scored: b.",)
    with pytest.raises(InputError, match="choose from coco, voc07, voc12"):
        detection_scores(*case, "voc")
