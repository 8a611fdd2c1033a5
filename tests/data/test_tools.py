"""The files of LabelMe and CVAT."""

import json

import pytest

from sppnet.data import read_labels
from sppnet.errors import InputError

BOX = (10, 20, 50, 60)


def labelme(files, name, shapes, **more):
    shapes = [
        {"label": label, "shape_type": kind, "points": points, "group_id": group}
        for label, kind, points, group in shapes
    ]
    return files.text(name, json.dumps({"shapes": shapes, "imagePath": "..\\a.jpg", **more}))


def test_labelme_shapes_give_their_boxes(files, contents):
    files.images("images/a.jpg", "images/b.jpg", "images/c.jpg", "images/d.jpg")
    shapes = [
        ("reversed", "rectangle", [[50, 20], [10, 60]], None),
        ("circle", "circle", [[30, 40], [42, 56]], None),
        ("parts", "polygon", [[10, 20], [20, 25], [15, 30]], 0),
        ("parts", None, [[40, 40], [50, 45], [45, 60]], 0),
        ("dot", "point", [[5, 5]], None),
    ]
    file = labelme(files, "json/a.json", shapes)
    labelme(files, "json/b.json", [])
    files.text("json/c.json", '{"shapes": [{"label": "cat"}]}')
    found = [(name, BOX) for name in ("reversed", "circle", "parts")]
    labels = read_labels(files.root)
    assert contents(labels) == {"images/a.jpg": found, "images/b.jpg": []}
    assert [(p.file.name, p.detail) for p in labels.problems] == [
        ("d.jpg", ""),
        ("a.jpg", "point of dot"),
    ]
    assert labels.damaged[0].endswith("c.json: not LabelMe labels: an entry has no 'points'")
    assert contents(read_labels(file)) == {"images/a.jpg": found}


def test_cvat_shapes_give_their_boxes(files, contents):
    files.images("images/Train/a.jpg", "images/Test/a.jpg")
    file = files.text(
        "annotations.xml",
        """<annotations><version>1.1</version>
        <image name="a.jpg" subset="Train" width="100" height="80">
          <box label="a" xtl="10" ytl="20" xbr="50" ybr="60">
            <attribute name="difficult">true</attribute></box>
          <polygon label="b" points="10,30;30,20;50,60"/>
          <mask label="c" rle="0, 1600" left="10" top="20" width="40" height="40"/>
          <box label="d" xtl="10" ytl="30" xbr="50" ybr="50" rotation="90"/>
          <ellipse label="e" cx="30" cy="40" rx="20" ry="10" rotation="270"/>
          <polyline label="f" points="1,1;9,9"/><tag label="indoors"/>
        </image>
        <image name="a.jpg" subset="Test" width="100" height="80"/></annotations>""",
    )
    labels = read_labels(files.root)
    found = [*((name, BOX) for name in "abc"), *((name, (20, 20, 40, 60)) for name in "de")]
    assert contents(labels) == {"images/Train/a.jpg": found}
    assert labels.images[0].ignored.tolist() == [True, False, False, False, False]
    assert [problem.detail for problem in labels.problems] == ["polyline of f"]
    assert contents(read_labels(file, purpose="eval")) == {"images/Test/a.jpg": []}


def test_cvat_tracks_give_a_box_in_each_frame(files, contents):
    files.images("images/frame_000007.PNG", "images/frame_000008.PNG")
    box = '<box frame="{}" outside="{}" xtl="10" ytl="20" xbr="50" ybr="60"/>'
    track = f'<track label="cat">{box.format(7, 0)}{box.format(8, 1)}</track>'
    labels = read_labels(files.text("annotations.xml", f"<annotations>{track}</annotations>"))
    assert contents(labels) == {"images/frame_000007.PNG": [("cat", BOX)]}


def test_tags_alone_are_classes_of_whole_images(files, contents):
    files.images("a.jpg")
    xml = '<annotations><image name="a.jpg"><tag label="cat"/></image></annotations>'
    flags = {"__ignore__": True, "cat": True, "dog": False}
    for file in (files.text("cvat.xml", xml), labelme(files, "a.json", [], flags=flags)):
        labels = read_labels(file)
        assert (labels.boxed, contents(labels)) == (False, {"a.jpg": [("cat", (0, 0, 100, 80))]})


def test_detections_with_the_score_first_are_not_taken_for_yolo(files):
    files.images("a.jpg", "b.jpg")
    files.text("a.txt", "0 0.5 0.5 0.5 0.2 0.2")
    files.text("b.txt", "0 0.98 0.5 0.5 0.8 0.8")
    with pytest.raises(InputError, match=r"b\.txt: line 1: looks like `class score"):
        read_labels(files.root)
