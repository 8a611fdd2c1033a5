import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from pages import cells
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import sppnet
from sppnet.report import Evaluation


def test_pycocotools_gives_our_results_the_same_score_under_other_ids(run, model_file, data):
    labels = json.loads((data / "test.json").read_text())
    for entry in (*labels["images"], *labels["categories"]):
        entry["id"] = 900 - 7 * entry["id"]
    for number, box in enumerate(labels["annotations"], 1):
        box.update({key: 900 - 7 * box[key] for key in ("image_id", "category_id")})
        box.update(id=number, iscrowd=0, area=box["bbox"][2] * box["bbox"][3])
    (data / "test.json").write_text(json.dumps({"info": {}} | labels))

    run("predict", model_file, data, "--format", "coco", "-o", "results.json")
    truth = COCO(data / "test.json")
    evaluation = COCOeval(truth, truth.loadRes("results.json"), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()

    ours = json.loads(run("eval", model_file, data, "--json").stdout)
    assert ours["ap50"] > 0.5
    assert [ours["ap"], ours["ap50"], ours["ap75"]] == pytest.approx(evaluation.stats[:3], abs=5e-3)

    *rows, total = run("eval", model_file, data).stdout.splitlines()[1:]
    assert [row.split()[-1] for row in rows] == list(ours["per_class"])
    figures = [f"{ours[key]:.3f}" for key in ("ap", "ap50", "ap75")]
    assert total.split()[:4] == [*figures, str(len(labels["annotations"]))]


def test_missing_images_lower_the_score_and_fail_the_command(run, model_file, data, pictures):
    whole = json.loads(run("eval", model_file, data, "--json").stdout)
    for picture in pictures[1:]:
        picture.unlink()
    result = run("eval", model_file, data, "--json", status=1)
    assert pictures[1].name in result.stderr
    assert json.loads(result.stdout)["ap50"] < whole["ap50"] * 0.75


@pytest.fixture
def ranked(data, tmp_path):
    """COCO results that, for each class, find 2 of its 6 objects, err once, and find a third."""
    objects, rows = json.loads((data / "test.json").read_text())["annotations"], []
    for category in {box["category_id"] for box in objects}:
        first, second, third, *_ = (box for box in objects if box["category_id"] == category)
        boxes = first, second, second | {"bbox": [0, 0, 5, 5]}, third
        rows += [box | {"score": 0.9 - place / 5} for place, box in enumerate(boxes)]
    (tmp_path / "ranked.json").write_text(json.dumps(rows))
    return "ranked.json"


@pytest.mark.parametrize(
    ("metric", "expected"),
    [("coco", (34 + 17 * 0.75) / 101), ("voc07", (4 + 2 * 0.75) / 11), ("voc12", (2 + 0.75) / 6)],
)
def test_a_file_of_results_is_scored_and_reported_by_each_metric(
    run, data, ranked, tmp_path, metric, expected
):
    command = "eval", data, "--results", ranked, "--metric", metric
    result = run(*command, "--json", "--report", "page.html")
    assert json.loads(result.stdout)["ap50"] == pytest.approx(expected)
    assert ("VOC's mAP is AP50" in result.stderr) == (metric != "coco")
    total = cells(page := tmp_path / "page.html", "classes")[-1]
    assert [total[2], *total[6:9]] == [f"{expected:.3f}", "6", "6", "2"]
    assert "flatters" in page.read_text("utf-8")

    run(*command, "--report", page, "--threshold", 0.6)
    assert cells(page, "classes")[-1][6:9] == ["4", "8", "0"]
    assert "flatters" not in page.read_text("utf-8")


@pytest.fixture
def models(trained, data, monkeypatch):
    """By name, models that need no loading. The test split is cut to two images."""
    labels = json.loads((data / "test.json").read_text())
    labels |= {"images": labels["images"][:2], "annotations": labels["annotations"][:4]}
    (data / "test.json").write_text(json.dumps(labels))
    models = {"shapes": trained}
    monkeypatch.setattr(sppnet, "load", lambda path, device: models[path.name])
    return models


def test_a_model_its_results_and_its_page_have_the_same_figures(run, models, data, tmp_path):
    printed = run("eval", "shapes", data, "--metric", "voc07", "--report", "page.html").stdout
    rows = cells(page := tmp_path / "page.html", "classes")
    assert [row[1:5] for row in rows] == [line.split()[:4] for line in printed.splitlines()]

    run("predict", "shapes", data / "test.json", "--threshold", 0, "-o", "found.jsonl")
    assert run("eval", data, "--results", "found.jsonl", "--metric", "voc07").stdout == printed
    lines = (tmp_path / "found.jsonl").read_text().splitlines()
    scores = [found["score"] for line in lines for found in json.loads(line)["detections"]]
    model = models["shapes"]
    hits, _, false_alarms = map(int, rows[-1][6:9])
    assert hits + false_alarms == sum(score >= model.threshold for score in scores)

    judged = Evaluation.of(model, data, metric="voc07")
    judged.save(tmp_path / "python.html", "shapes")
    assert (tmp_path / "python.html").read_bytes() == page.read_bytes()


def test_two_detectors_that_know_a_class_each_are_scored_as_one(run, trained, models, data):
    for name, kept in ("first", 0), ("second", 1):
        classes = tuple(c if place == kept else "other" for place, c in enumerate(trained.classes))
        models[name] = replace(trained, classes=classes)
    alone = json.loads(run("eval", "first", data, "--json").stdout)["per_class"]
    both = json.loads(run("eval", "first", data, "--with", "second", "--json").stdout)["per_class"]
    known, unknown = trained.classes
    assert both[known] == pytest.approx(alone[known])
    assert alone[unknown]["ap50"] == 0
    assert both[unknown]["ap50"] > 0.5


def test_bad_requests_are_refused_before_anything_is_read(run, refused, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    assert "is not a report" in refused("eval", "no-model", "no-data", "--report", "index.html")
    for arguments, cause in [
        (["data"], "give MODEL and DATA"),
        (["model", "data", "--results", "r.json"], "give MODEL and DATA"),
        (["data", "--results", "r.json", "--with", "model"], "none of the options of a model"),
        (["model", "data", "--threshold", 0.5], "only the page"),
    ]:
        assert cause in run("eval", *arguments, status=2).stderr


def test_a_threshold_is_refused_for_a_model_that_has_none(refused, models, data):
    models["one"] = SimpleNamespace(task="classify", multi_label=False, using=lambda: models["one"])
    line = refused("eval", "one", data, "--report", "page.html", "--threshold", 0.5)
    assert "threshold: does not apply" in line
