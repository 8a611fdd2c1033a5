import json

import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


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
