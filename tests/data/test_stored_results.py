import io
import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sppnet.data import Detections, read_labels
from sppnet.data.stored_results import read_results
from sppnet.data.writers import write_coco_results, write_json_lines
from sppnet.errors import InputError
from sppnet.metrics import detection_scores

TOY = Path(os.environ.get("SPPNET_TEST_DATA", "absent")) / "formats/metrics-toy"
ROW = {"image_id": 1, "category_id": 7, "bbox": [1, 2, 3, 4], "score": 0.5}


@pytest.fixture(scope="module")
def truth(shapes):
    return read_labels(shapes / "test.json", purpose="eval")


@pytest.fixture
def read(tmp_path, truth):
    def read(content, truth=truth):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / "results").write_text(text, encoding="utf-8")
        return read_results(tmp_path / "results", truth)

    return read


def perfect(truth, image):
    names, scores = np.array(truth.classes)[image.labels], np.array([0.9, 0.8])
    size = image.width, image.height
    return Detections(image.boxes, scores, names, truth.classes, *size, image.path)


def lines(truth, name=str):
    stream = io.StringIO()
    write_json_lines(stream, [(name(i.path), perfect(truth, i)) for i in truth.images[::-1]])
    return stream.getvalue()


def test_what_the_writers_wrote_comes_back_in_the_order_of_the_labels(truth, read):
    coco, ids = io.StringIO(), dict(zip(truth.classes, truth.class_ids, strict=True))
    write_coco_results(coco, [(i.id, perfect(truth, i)) for i in truth.images[::-1]], ids)
    moved = lines(truth, lambda path: f"D:\\images\\{path.name}")
    for text in coco.getvalue(), lines(truth), "\ufeff" + moved.replace("\n", "\r\n\r\n"):
        for image, found in zip(truth.images, read(text), strict=True):
            assert found.boxes.tolist() == image.boxes.tolist()
            assert found.labels.tolist() == perfect(truth, image).labels.tolist()
            assert found.scores.tolist() == [0.9, 0.8]


def test_a_whole_coco_file_is_matched_by_names_and_not_by_its_own_ids(truth, read):
    document = {
        "images": [{"id": -i.id, "file_name": i.path.name} for i in truth.images],
        "categories": [{"id": 7, "name": "square"}],
        "annotations": [ROW | {"image_id": -2, "score": -3.5}],
    }
    assert [found.labels.tolist() for found in read(document)[:3]] == [[], ["square"], []]


def test_an_empty_list_scores_zero(truth, read):
    assert detection_scores(truth, read([])).ap == 0


def test_ids_match_however_they_are_spelt(truth, read):
    numbered = replace(truth, images=(replace(truth.images[0], path=Path("001.png")),))
    rows = [ROW | {"image_id": spelling} for spelling in (1, 1.0, "1", "001")]
    assert len(read(rows, numbered)[0]) == 4


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([ROW | {"image_id": 99}], "no image with the id 99"),
        ([ROW | {"category_id": 0}], "no class with the id 0"),
        ([ROW | {"bbox": [1, 2, -3, 4]}], "inverted or not finite"),
        ([ROW | {"score": float("nan")}], "inverted or not finite"),
        ([ROW | {"bbox": [1, 2]}], "not detection results"),
        ([{"image_id": 1, "category_id": 7, "bbox": [1, 2, 3, 4]}], "has no 'score'"),
        ({"image": "other.png", "detections": []}, "no entry for 6 labelled images"),
        ("7", "not detection results"),
        ('{"image": "a"}\n{"image', "line 2"),
        ("\n", "is empty"),
    ],
)
def test_results_that_would_be_scored_wrongly_are_refused(read, content, cause):
    with pytest.raises(InputError, match=f"results: .*{cause}"):
        read(content)


def test_namesakes_are_told_apart_or_refused(truth, read, tmp_path):
    others = lines(truth, lambda path: f"train/{path.name}").replace("0.9", "0.1")
    assert read(others + lines(truth, lambda path: f"images/{path.name}"))[0].scores[0] == 0.9
    with pytest.raises(InputError, match="cannot tell which"):
        read(others + others)
    with pytest.raises(InputError, match=r"boxes are for 1\d+x"):
        read(lines(truth).replace('"width": ', '"width": 1'))
    Image.new("RGB", (9, 9)).save(tmp_path / truth.images[0].path.name)
    with pytest.raises(InputError, match="no entry for 1 labelled image"):
        read(lines(truth, lambda path: str(tmp_path / path.name)))


@pytest.mark.skipif(not TOY.is_dir(), reason="SPPNET_TEST_DATA does not name the real data")
def test_the_published_figures_of_padilla_et_al():
    truth = read_labels(TOY / "gts_coco_format/toy_example_coco.JSON", purpose="eval")
    results = read_results(TOY / "dets_coco_format/coco_dets.json", truth)
    for metric, published in ("voc07", (0.8864, 0.4924)), ("voc12", (0.8958, 0.5097)):
        scores = detection_scores(truth, results, metric)
        assert (scores.ap50, scores.ap75) == pytest.approx(published, abs=5e-5)
