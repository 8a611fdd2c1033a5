import json
from xml.sax.saxutils import escape

import numpy as np
import pytest

from sppnet.data import read_labels
from sppnet.errors import InputError

CAT = [("cat", (10, 20, 50, 60))]


@pytest.mark.parametrize("windows", [False, True])
def test_the_three_formats_give_the_same_labels(files, contents, windows):
    classes = ("../x", "007", "<b>x</b>", "=1+1", "a/b", "no", "细胞")
    rng = np.random.default_rng(0)
    splits = {"train": {}, "test": {}}
    for number in range(12):
        corners = rng.integers(0, 40, (number % 4, 2))
        boxes = np.hstack([corners, corners + rng.integers(2, 40, corners.shape)]).tolist()
        objects = [(classes[rng.integers(len(classes))], tuple(box)) for box in boxes]
        splits["test" if number > 8 else "train"][f"images/{number}.jpg"] = objects
        files.images(f"images/{number}.jpg")
        files.voc(f"Annotations/{number}.xml", [(escape(name), box) for name, box in objects])
        files.yolo(f"labels/{number}.txt", [(classes.index(name), box) for name, box in objects])
    for split, images in splits.items():
        files.coco(f"{split}.json", images, classes)
        files.text(f"ImageSets/Main/{split}.txt", "\n".join(name[7:-4] for name in images))
        files.text(f"{split}.txt", "\n".join(images))
    files.text("data.yaml", f"train: train.txt\ntest: test.txt\nnames: [{', '.join(classes)}]\n")
    for path in files.root.rglob("*.*") if windows else ():
        if path.suffix != ".jpg":
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))

    for split, purpose in (("train", "train"), ("test", "eval")):
        for name, form in (
            (f"{split}.json", "COCO"),
            ("Annotations", "VOC"),
            ("data.yaml", "YOLO"),
        ):
            labels = read_labels(files.root / name, purpose=purpose)
            assert (labels.format, contents(labels)) == (form, splits[split])


def test_voc_minima_count_from_one(files, contents):
    files.images("a.jpg")
    files.voc("a.xml", [("a", (0, 0, 9, 9)), ("b", (-1, -1, 9, 9)), ("c", (11.5, 0, 20, 80))])
    labels = read_labels(files.root)
    expected = [("a", (0, 0, 9, 9)), ("b", (0, 0, 9, 9)), ("c", (11.5, 0, 20, 80))]
    assert (contents(labels), labels.notes) == ({"a.jpg": expected}, ())


@pytest.mark.parametrize("size", [(0, 0), None, ("", "")])
def test_voc_matches_by_stem_and_parts_are_not_objects(files, contents, size):
    files.images("a.b.PNG", "other.jpg")
    part = "<part><name>ear</name><bndbox><xmin>1</xmin></bndbox></part><difficult>1</difficult>"
    objects = [*CAT, ("dog", (1, 1, 9, 9), part)]
    files.voc("a.b.xml", objects, size, "<filename>other.jpg</filename>")
    labels = read_labels(files.root)
    assert contents(labels) == {"a.b.PNG": [*CAT, ("dog", (1, 1, 9, 9))]}
    assert labels.images[0].ignored.tolist() == [False, True]
    assert not labels.images[0].crowd.any()
    assert labels.notes == ("Left out 1 image with no label file: other.jpg.",)


def test_images_that_share_a_stem_need_the_stated_name(files, contents):
    files.images("a.jpg", "a.png", "b.jpg", "b.png")
    files.voc("a.xml", extra="<filename>a.png</filename>")
    files.voc("b.xml")
    labels = read_labels(files.root)
    assert contents(labels) == {"a.png": CAT}
    assert "b.xml: could belong to any of" in labels.damaged[0]


def test_coco_keeps_its_own_ids(files, contents):
    files.images("pics/a.jpg", "pics/b.jpg")
    box = [10, 20, 40, 40]
    document = {
        "categories": [
            {"id": i, "name": name} for i, name in ((1, "cat"), (90, "dog"), (0, "cat"), (7, "yak"))
        ],
        "images": [{"id": "a7", "file_name": "pics\\a.jpg"}, {"id": 3, "file_name": "pics/b.jpg"}],
        "annotations": [
            {"id": 0, "image_id": "a7", "category_id": 0, "bbox": box},
            {"id": 1, "image_id": "3", "category_id": 90.0, "bbox": box, "iscrowd": 1},
            {"id": 2, "image_id": 4, "category_id": 0, "bbox": box},
        ],
    }
    labels = read_labels(files.text("labels.json", json.dumps(document)))
    assert contents(labels) == {"pics/a.jpg": CAT, "pics/b.jpg": [("dog", (10, 20, 50, 60))]}
    assert (labels.classes, labels.class_ids) == (("cat", "dog", "yak"), (0, 90, 7))
    assert [image.id for image in labels.images] == ["a7", 3]
    assert [(i.ignored[0], i.crowd[0]) for i in labels.images] == [(False, False), (True, True)]
    assert labels.notes == ("Left out 1 box of images that the file doesn't list: labels.json.",)


def test_a_missing_image_is_not_replaced_by_its_namesake(files, contents):
    files.images("a.jpg")
    labels = read_labels(files.coco("labels.json", ["a.jpg", "gone/a.jpg"]))
    assert contents(labels) == {"a.jpg": CAT}
    assert labels.damaged[0].startswith("gone/a.jpg")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", '{"images": [', "not valid JSON"),
        ("a.json", '[{"image_id": 1}]', "no 'images' list"),
        ("a.json", '{"images": [{"id": 1}], "categories": []}', "no 'file_name'"),
        ("a.json", '{"images": [{"id": 1, "a": 1}, {"id": 1}], "categories": []}', "two images"),
        ("a.json", '{"images": [], "categories": [{"id": 1, "name": null}]}', "has no name"),
        ("a.yaml", "names: [cat, '']", "has no name"),
        ("a.yaml", "names: [", "not valid YAML"),
        ("a.yaml", "train: .", "`names` must list"),
        ("a.yaml", "train: gone\nnames: [cat]", "gone, were not found"),
        ("a.yaml", "train: .\nnames: [cat]", "no label files"),
        ("a.xml", "<annotation><object>", "not valid XML"),
        ("a.xml", "<annotation/>", "no labelled objects"),
        ("a.txt", "0 0.5 0.5 0.2 0.2\n0 0.5 0.5", "line 2: expected"),
        ("a.txt", "0 50 40 20 20", "line 1: 50 is not a fraction"),
        ("a.txt", "", "no labelled objects"),
    ],
)
def test_unusable_labels_give_one_line_with_the_file_and_cause(files, name, text, cause):
    files.images("a.jpg")
    with pytest.raises(InputError, match=f"{name}: .*{cause}") as raised:
        read_labels(files.text(name, text))
    assert "\n" not in str(raised.value)


def test_yolo_background_and_unlabelled_images(files, contents):
    files.images(*(f"images/{stem}.jpg" for stem in ("cat", "empty", "blank", "missing")))
    files.yolo("labels/cat.txt")
    files.text("labels/empty.txt", "")
    files.text("labels/blank.txt", " \n\n")
    files.text("labels/classes.txt", "cat\n")
    files.text("labels/all.txt", "images/cat.jpg\n")
    expected = {"images/cat.jpg": CAT, "images/empty.jpg": [], "images/blank.jpg": []}
    labels = read_labels(files.root)
    assert contents(labels) == expected
    assert labels.notes == ("Left out 1 image with no label file: missing.jpg.",)

    files.text("data.yaml", "train: images\nnames: {0: cat}")
    assert contents(read_labels(files.root)) == expected | {"images/missing.jpg": []}


@pytest.mark.parametrize(
    ("row", "yaml"),
    [
        ("0 0.1 0.25 0.5 0.25 0.3 0.75", ""),
        ("0.0\t0.3  0.5 0.4 0.5 0.93", ""),
        ("0 0.3 0.5 0.4 0.5 0.9 0.9 0.8 0.8", "kpt_shape: [2, 2]"),
    ],
)
def test_yolo_polygons_scores_and_poses_give_their_box(files, contents, row, yaml):
    files.images("a.jpg")
    files.text("a.txt", row)
    files.text("data.yaml", f"names: [cat]\n{yaml}")
    assert contents(read_labels(files.root)) == {"a.jpg": CAT}


def test_yolo_classes_are_numbers_without_names_and_checked_with_them(files):
    files.images("a.jpg", "b.jpg")
    files.yolo("a.txt")
    files.yolo("b.txt", [(3, (1, 1, 9, 9))])
    labels = read_labels(files.root)
    assert (labels.classes, labels.class_ids) == (("0", "3"), (0, 3))

    files.text("classes.txt", "cat\n")
    assert "b.txt: line 1: class 3 has no name" in read_labels(files.root).damaged[0]


def test_class_names_that_look_the_same_are_one_class(files):
    files.images("a.jpg")
    names = ["café noir", "cafe\u0301 noir", " café\u00a0noir\n"]
    files.voc("a.xml", [(name, (i, 0, 9, 9)) for i, name in enumerate(names)])
    assert read_labels(files.root).classes == ("café noir",)


def test_yolo_labels_whose_image_is_gone_still_count_for_scoring(files, contents):
    files.images("images/a.jpg")
    files.yolo("labels/a.txt")
    files.yolo("labels/b.txt")
    files.text("data.yaml", "val: [images, images]\rtest: ../test/images\rnames: [cat]")
    labels = read_labels(files.root, purpose="eval")
    assert (len(labels.images), labels.lost) == (1, {"cat": 1})
    assert contents(labels) == {"images/a.jpg": CAT}
