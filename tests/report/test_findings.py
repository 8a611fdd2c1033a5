from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sklearn.metrics import multilabel_confusion_matrix

from sppnet.metrics.localization import localization_scores
from sppnet.metrics.matching import FALSE_ALARM, HIT, match
from sppnet.metrics.verdicts import rule_of, verdicts
from sppnet.report.findings import PICTURES, worst

A, B, C, D = ((x, 10, x + 20, 30) for x in (0, 40, 80, 120))


def causes(findings, topic):
    return [(mistake.name, mistake.cause) for mistake in findings.galleries[topic].worst]


def crowded(make, metric):
    """Scenes on a coarse grid, so that boxes compete for objects and scores tie."""
    rng, names, images, found = np.random.default_rng(0), "abc", [], []
    for count in rng.integers(1, 12, 12):
        corners = rng.integers(2, 12, (count, 2))
        boxes = np.hstack([corners, corners + rng.integers(8, 14, (count, 2))])
        kinds = [[], [], [], [], ["difficult"], ["crowd"]]
        objects = [(names[rng.integers(3)], b.tolist(), *kinds[rng.integers(6)]) for b in boxes]
        near = boxes[rng.integers(count, size=3 * count)] + rng.integers(-1, 2, (3 * count, 4))
        images.append(objects)
        found.append([(names[rng.integers(3)], box, round(rng.random(), 1)) for box in near])
    return make.boxes(names, images, found, metric, threshold=0.3)


def test_the_same_objects_are_found_by_the_same_boxes_as_in_pycocotools(make):
    case, objects, boxes = crowded(make, "coco"), [], []

    def entry(image, label, box, **more):
        corner_and_size = [*box[:2].tolist(), *(box[2:] - box[:2]).tolist()]
        return {"image_id": image, "category_id": label, "bbox": corner_and_size, **more}

    for i, (image, found) in enumerate(zip(case.truth.images, case.results, strict=True)):
        # pycocotools has no `difficult`, but treats an area out of its range in just that way.
        for k, label in enumerate(image.labels.tolist()):
            more = {"iscrowd": int(image.crowd[k]), "area": -1 if image.ignored[k] else 1}
            objects.append(entry(i, label, image.boxes[k], id=len(objects) + 1, place=k, **more))
        for k in np.flatnonzero(found.scores >= 0.3).tolist():
            label = "abc".index(found.labels[k])
            boxes.append(entry(i, label, found.boxes[k], score=float(found.scores[k]), place=k))
    truth = COCO()
    truth.dataset = {"info": {}, "annotations": objects, "images": [{"id": i} for i in range(12)]}
    truth.dataset["categories"] = [{"id": i} for i in range(3)]
    truth.createIndex()
    oracle = COCOeval(truth, truth.loadRes(boxes), "bbox")
    oracle.params.areaRng, oracle.params.iouThrs = [[0, 1e10]], [0.5]
    oracle.evaluate()

    hits, misses, alarms = set(), set(), set()
    for row in filter(None, oracle.evalImgs):
        i = row["image_id"]
        for own, box, off in zip(row["gtIds"], row["gtMatches"][0], row["gtIgnore"], strict=True):
            if box and not off:
                hits.add((i, objects[own - 1]["place"], boxes[int(box) - 1]["place"]))
            elif not off:
                misses.add((i, objects[own - 1]["place"]))
        unmatched = np.array(row["dtIds"], int)[row["dtMatches"][0] == 0]
        alarms |= {(i, boxes[box - 1]["place"]) for box in unmatched}
    ours = list(enumerate(verdicts(case.truth, case.results, 0.3, rule_of("coco"))))
    assert min(map(len, (hits, misses, alarms))) > 5
    assert {(i, k, verdict.finders[k]) for i, verdict in ours for k in verdict.hits} == hits
    assert {(i, k) for i, verdict in ours for k in verdict.misses} == misses
    assert {(i, k) for i, verdict in ours for k in verdict.false_alarms} == alarms


@pytest.mark.parametrize("metric", ["coco", "voc07", "voc12"])
def test_counts_and_curves_agree_with_the_scorer(make, metric):
    case = crowded(make, metric)
    found = case.findings()
    for name, matches in match(case.truth, case.results, rule=rule_of(metric)).items():
        outcomes, row = matches.outcomes[matches.scores >= 0.3, 0], case.scores.per_class[name]
        assert found.confusion[name][name] == (outcomes == HIT).sum()
        assert found.confusion[name].total() + found.unseen[name] == row.objects
        confused = sum(found.confusion[other][name] for other in "abc" if other != name)
        assert found.false_alarms[name] == confused + found.imagined[name]
        assert found.false_alarms[name] == (outcomes == FALSE_ALARM).sum()
        areas = [curve[:: 10 if metric == "voc07" else 1].mean() for curve in found.curves[name]]
        assert areas == pytest.approx([row.ap50, row.ap75], abs=1e-9 if metric == "coco" else 0.01)


def test_each_kind_of_mistake_is_named(make):
    cats = [("cat", A), ("cat", B), ("cat", C), ("cat", D)]
    boxes = [("cat", A, 0.9), ("cat", A, 0.8), ("dog", B, 0.7), ("cat", C, 0.499)]
    boxes += [("cat", (120, 10, 140, 15), 0.6), ("bird", A, 0.99)]
    ignored = [("cat", A, "difficult"), ("cat", B, "difficult"), ("cat", (80, 0, 150, 99), "crowd")]
    images = [cats, [*ignored, ("dog", (160, 0, 199, 50))]]
    others = [("cat", A, 0.9), ("cat", C, 0.9), ("cat", D, 0.9), ("dog", (0, 60, 9, 70), 0.5)]
    found = make.boxes(["cat", "dog"], images, [boxes, others], lost={"dog": 2}).findings()
    assert causes(found, "misses") == [
        ("dog", "no box of its class here"),
        ("cat", "taken for dog, 0.70"),
        ("cat", "box fits poorly, IoU 0.25"),
        ("cat", "scored only 0.49"),
    ]
    assert causes(found, "false alarms") == [
        ("cat 0.80", "a second box on one object"),
        ("dog 0.70", "labelled cat"),
        ("cat 0.60", "box fits poorly, IoU 0.25"),
        ("dog 0.50", "no label of its class here"),
    ]
    assert found.confusion == {"cat": {"cat": 1, "dog": 1}, "dog": {}}
    assert (found.unseen, found.imagined) == ({"cat": 2, "dog": 3}, {"cat": 2, "dog": 1})


@pytest.mark.parametrize(("metric", "hits"), [("coco", 2), ("voc12", 1)])
def test_the_metric_decides_whether_a_box_has_a_second_choice(make, metric, hits):
    images, boxes = [[("a", A), ("a", (2, 10, 22, 30))]], [[("a", A, 0.9), ("a", A, 0.8)]]
    found = make.boxes(["a"], images, boxes, metric).findings()
    assert found.confusion == {"a": {"a": hits}}
    assert causes(found, "misses") == [("a", "its box went to another label")] * (2 - hits)


def test_a_localisers_hits_are_its_top_1_figure(make):
    case = crowded(make, None)
    scores = localization_scores(case.truth, case.results)
    found = replace(case, scores=scores).findings()
    assert found.kind == "localisation"
    assert 0 < scores.top1_error < 1
    for name, row in scores.per_class.items():
        assert found.hits[name] == pytest.approx(row.images * (1 - row.top1_error))
        assert found.confusion[name].total() + found.unseen[name] == row.images


def test_multi_label_counts_equal_scikit_learns(make):
    rng, names = np.random.default_rng(0), np.array(list("abcd"))
    present, probabilities = rng.random((30, 4)) < 0.4, rng.random((30, 4))
    case = make.classes("abcd", [names[row] for row in present], probabilities, multi_label=True)
    found, oracle = case.findings(), multilabel_confusion_matrix(present, probabilities >= 0.5)
    assert [found.hits[name] for name in names] == oracle[:, 1, 1].tolist()
    assert [found.false_alarms[name] for name in names] == oracle[:, 0, 1].tolist()
    assert found.galleries["misses"].total == oracle[:, 1, 0].sum()
    for name, row in case.scores.per_class.items():
        assert found.curves[name][0].mean() == pytest.approx(row.ap, abs=0.01)


def test_a_classifiers_mistakes_spare_difficult_classes_and_name_unknown_ones(make):
    images = [["a"], ["a"], ["a", "b?"], ["b"], ["new"], []]
    answers = [[8, 1, 1], [1, 7, 2], [1, 8, 1], [0, 4, 6], [9, 1, 0], [9, 1, 0]]
    case = make.classes(["a", "b", "new"], images, np.divide(answers, 10), known="abz")
    found = case.findings()
    assert causes(found, "mistakes") == [
        ("new", "not one of the model's classes\ntaken for a, 0.90"),
        ("a", "scored 0.10\ntaken for b, 0.70"),
        ("b", "scored 0.40\ntaken for z, 0.60"),
    ]
    assert found.galleries["mistakes"].total == round(5 * (1 - case.scores.top1))
    assert not found.curves["new"][0].any()


def test_one_image_fills_a_gallery_only_if_no_other_has_mistakes():
    many = [(place, 0, place) for place in range(99)]
    assert worst(many) == [(0, place) for place in range(PICTURES)]
    assert worst([*many, (500, 1, 7)])[-2:] == [(0, PICTURES - 2), (1, 7)]
