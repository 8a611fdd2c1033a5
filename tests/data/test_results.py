import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFont

from sppnet.data import Classification, Detections
from sppnet.data.drawing import font_for
from sppnet.data.labels import image_ids
from sppnet.data.sheets import contact_sheet
from sppnet.data.writers import holds_results, write_coco_results, write_json_lines
from sppnet.errors import InputError


def detections(side=100):
    boxes = np.float32([[0.2, 0.3, 0.8, 0.9], [0, 0, 0.101, 0.1]]) * side
    labels, classes = np.array(["细胞", "=1+1"]), ("=1+1", "unseen", "细胞")
    image = Image.new("RGB", (side, side))
    return Detections(boxes, np.float32([0.9, 0.25]), labels, classes, side, side, image)


def written(write, *arguments):
    write(stream := io.StringIO(), *arguments)
    return stream.getvalue()


def test_counts_and_thresholds():
    found = detections()
    assert found.counts() == {"=1+1": 1, "unseen": 0, "细胞": 1}
    assert [len(found.above(threshold)) for threshold in (0.25, 0.5, 1)] == [2, 1, 0]
    assert found.above(0.5).boxes.round().tolist() == [[20, 30, 80, 90]]


@pytest.mark.parametrize("side", [100, 2000])
def test_drawings_grow_with_the_image_and_leave_it_alone(side):
    found = detections(side).above(0.5)
    drawn = found.draw()
    _, top, _, bottom = drawn.getbbox()
    assert bottom == pytest.approx(0.9 * side, abs=1)
    assert 0.3 * side - top >= max(8, side / 70)  # the caption's height
    assert (np.asarray(drawn)[side // 2, : side // 2].max(axis=1) > 0).sum() >= side / 400
    assert drawn.getpixel((side // 2, side // 2)) == (0, 0, 0)
    assert found.image.getbbox() is None


def test_a_single_pixel_can_be_drawn_on():
    assert detections(1).draw().size == (1, 1)


def test_json_lines():
    text = written(write_json_lines, [("é.jpg", detections()), ("b.jpg", detections().above(1))])
    first, second = map(json.loads, text.splitlines())
    assert "细胞" in text
    assert first == {
        "image": "é.jpg",
        "width": 100,
        "height": 100,
        "detections": [
            {"label": "细胞", "score": 0.9, "box": [20, 30, 80, 90]},
            {"label": "=1+1", "score": 0.25, "box": [0, 0, 10.1, 10]},
        ],
    }
    assert second["detections"] == []


def test_coco_results_carry_the_ids_given():
    text = written(write_coco_results, [("a7", detections())], {"细胞": 0})
    assert json.loads(text) == [
        {"image_id": "a7", "category_id": 0, "bbox": [20, 30, 60, 60], "score": 0.9}
    ]
    assert json.loads(written(write_coco_results, [], {})) == []


def test_results_are_told_from_labels(files):
    results = [("a", detections())]
    assert holds_results(files.text("a.json", written(write_json_lines, results)))
    assert holds_results(files.text("a.json", written(write_coco_results, results, {"细胞": 0})))
    assert not holds_results(files.coco("a.json", ["a.jpg"]))
    assert not holds_results(files.text("a.json", '[{"image": "a.jpg", "annotations": []}]'))


def test_made_up_image_ids_are_unique():
    paths = map(Path, ["007.jpg", "cat.jpg", "a/1.jpg", "b/01.jpg"])
    assert image_ids(list(paths)) == [7, "cat", "a/1.jpg", "b/01.jpg"]


def test_small_objects_are_not_hidden_by_their_marks():
    corners = np.float32([[x, y] for x in range(500, 900, 40) for y in range(500, 900, 40)])
    boxes, labels = np.hstack([corners, corners + 20]), np.array(["=1+1"] * 100)
    found = replace(detections(2000), boxes=boxes, scores=np.ones(100), labels=labels)
    drawn = np.asarray(found.draw()).any(axis=2)
    assert all(drawn[y + 15, x] and not drawn[y + 15, x + 3] for x, y in corners.astype(int))


def test_a_font_can_be_given(tmp_path):
    (font := tmp_path / "font.ttf").write_bytes(ImageFont.load_default(9).font_bytes)
    assert font_for(["细胞"], 20, font).path == font
    found = detections()
    assert found.draw(font=font).getbbox()
    with pytest.raises(InputError, match="not a font"):
        found.draw(font=__file__)


def test_a_notebook_shows_a_reduced_picture():
    found = detections(1600)
    classes = Classification(
        found.scores, found.labels, found.classes, False, 1600, 1600, found.image
    )
    shown = [Image.open(io.BytesIO(result._repr_png_())) for result in (found, classes)]
    assert [picture.size for picture in shown] == [(800, 800)] * 2
    assert [picture.getbbox()[2:] for picture in shown] == [(640, 720), (800, 800)]


def test_to_numpy():
    expected = [[20, 30, 80, 90, 0.9, 2], [0, 0, 10.1, 10, 0.25, 0]]
    np.testing.assert_allclose(detections().to_numpy(), expected, rtol=1e-6)
    assert detections().above(1).to_numpy().shape == (0, 6)


def test_to_supervision():
    pytest.importorskip("supervision")
    found = detections().to_supervision()
    assert found.box_area == pytest.approx([3600, 101])
    assert found[found.confidence > 0.5].data["class_name"].tolist() == ["细胞"]
    assert (found.class_id.tolist(), len(detections().above(1).to_supervision())) == ([2, 0], 0)


def test_a_contact_sheet_keeps_the_order_and_shape_of_its_pictures():
    pictures = (Image.new("RGB", (200, 100), colour) for colour in ("red", "lime", "blue"))
    sheet = contact_sheet(pictures, ["a", "b" * 999, "c\nd"], side=40)
    spots = [sheet.getpixel(xy) for xy in ((28, 28), (76, 28), (28, 112), (28, 10))]
    assert spots == [(255, 0, 0), (0, 255, 0), (0, 0, 255), (238, 238, 238)]
