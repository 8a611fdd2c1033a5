"""Folders as the labelling tools export them. Every split has an image of the same name."""

import pytest

from sppnet.data import read_labels
from sppnet.errors import InputError

CAT = [("cat", (10, 20, 50, 60))]


@pytest.fixture
def check(files, contents, monkeypatch):
    def check(train, held_out=None, path="."):
        monkeypatch.chdir(files.root)
        for given in (files.root / path, path):
            assert contents(read_labels(given)) == {train: CAT}
            if held_out:
                assert contents(read_labels(given, purpose="eval")) == {held_out: CAT}

    return check


@pytest.mark.parametrize(
    ("labels", "image", "file_name"),
    [
        ("{}/_annotations.coco.json", "{}/a.jpg", "a.jpg"),  # Roboflow
        ("annotations/instances_{}2017.json", "{}2017/a.jpg", "a.jpg"),  # COCO itself
        ("annotations/instances_{}.json", "images/{}/a.jpg", "a.jpg"),  # CVAT
        ("{}/labels.json", "{}/data/a.jpg", "a.jpg"),  # FiftyOne
        ("{}/result.json", "{}/images/a.jpg", "..\\..\\media\\upload\\4\\a.jpg"),  # Label Studio
        ("{}.json", "images/{}/a.jpg", "C:\\Users\\x\\images\\{}\\a.jpg"),
    ],
)
def test_coco(files, check, labels, image, file_name):
    for split in ("train", "val"):
        files.images(image.format(split))
        files.coco(labels.format(split), [file_name.format(split)])
    check(image.format("train"), image.format("val"))
    check(image.format("train"), path=labels.format("train"))

    files.path(image.format("train")).unlink()
    with pytest.raises(InputError, match="not found"):
        read_labels(files.root)


@pytest.mark.parametrize("form", ["xml", "txt"])
@pytest.mark.parametrize(
    ("label", "image"),
    [
        ("{}/a", "{}/a.jpg"),
        ("{}/labels/a", "{}/images/a.jpg"),
        ("labels/{}/a", "images/{}/a.jpg"),
        ("{}/boxes/a", "{}/photos/a.jpg"),
        ("{}/boxes/a", "{}/a.jpg"),
        ("{}_labels/a", "{}_images/a.jpg"),
        ("obj_{}_data/a", "obj_{}_data/a.jpg"),
    ],
)
def test_one_file_per_image(files, check, form, label, image):
    files.text("classes.txt", "cat")
    files.text("README.txt", "Exported on a Tuesday")
    for split in ("train", "valid"):
        files.images(image.format(split))
        (files.voc if form == "xml" else files.yolo)(f"{label.format(split)}.{form}")
    check(image.format("train"), image.format("valid"))

    files.path(image.format("train")).unlink()
    with pytest.raises(InputError, match="not found"):
        read_labels(files.root)


def test_unsplit_labels_for_images_that_are_split(files, check):
    files.images("images/train/a.jpg", "images/test/b.jpg")
    files.voc("annotations/a.xml")
    files.voc("annotations/b.xml")
    check("images/train/a.jpg", "images/test/b.jpg")


@pytest.mark.parametrize("path", [".", "images", "annotations"])
def test_either_folder_names_the_set_and_masks_are_not_its_images(files, check, path):
    files.images("images/a.jpg", "masks/a.png")
    files.voc("annotations/a.xml")
    check("images/a.jpg", path=path)


def test_two_folders_that_fit_equally_are_listed(files):
    files.images("colour/a.jpg", "depth/a.png")
    files.voc("boxes/a.xml")
    with pytest.raises(InputError, match=r"each of .*colour, .*depth"):
        read_labels(files.root)


@pytest.mark.parametrize(
    ("yaml", "folder"),
    [
        ("train: ../train/images\nval: ../valid/images", "{}/images"),  # Roboflow
        ("path: ../datasets/pets\ntrain: images/train\nval: images/valid\ntest:", "images/{}"),
        ("path: /Users/x/pets/data\ntrain: train/images\nval: [valid/images]", "data/{}/images"),
        ("train: D:\\pets\\images\\train\nval: D:\\pets\\images\\valid", "images/{}"),
        ("path: .\ntrain: train.txt\nval: valid.txt", "images/{}"),  # CVAT
    ],
)
def test_yolo_yaml(files, check, yaml, folder):
    files.text("data.yaml", f"{yaml}\nnames:\n  0: cat\n")
    for split in ("train", "valid"):
        files.images(f"{folder.format(split)}/a.jpg")
        files.yolo(f"{folder.format(split).replace('images', 'labels')}/a.txt")
        files.text(f"{split}.txt", f"data/{folder.format(split)}/a.jpg\n")
    for path in (".", "data.yaml"):
        check(f"{folder.format('train')}/a.jpg", f"{folder.format('valid')}/a.jpg", path)


def test_darknet_lists(files, check):
    files.text("obj.names", "cat\n")
    for split, stem in (("train", "a"), ("valid", "b")):
        files.images(f"obj/{stem}.jpg")
        files.yolo(f"obj/{stem}.txt")
        files.text(f"{split}.txt", f"data/obj/{stem}.jpg\n")
    check("obj/a.jpg", "obj/b.jpg")


def test_a_yaml_that_repeats_train_as_val_holds_nothing_out(files, check):
    files.text("data.yaml", "train: train/images\nval: train/images\nnames: [cat]")
    files.images("train/images/a.jpg")
    files.yolo("train/labels/a.txt")
    check("train/images/a.jpg")
    with pytest.raises(InputError, match="no test or validation split"):
        read_labels(files.root, purpose="eval")

    files.images("val/images/a.jpg")
    files.yolo("val/labels/a.txt")
    check("train/images/a.jpg", "val/images/a.jpg")
