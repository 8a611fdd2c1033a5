import pytest
from PIL import Image

from sppnet.data import read_labels
from sppnet.errors import InputError


def write(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 6)).save(root / name, "PNG")
    return root


def classes(labels):
    return [labels.classes[image.labels[0]] for image in labels.images]


def test_each_folder_is_a_class_and_train_may_be_one(tmp_path):
    write(tmp_path, "bus/1.png", "bus/old/2.PNG", "train/1.png", "bus/._1.png", "loose.png")
    (tmp_path / "empty").mkdir()
    labels = read_labels(tmp_path)
    assert classes(labels) == ["bus", "bus", "train"] and labels.classes == ("bus", "train")
    assert "Left out 1 image in no class folder: loose.png." in labels.notes


def test_splits_are_kept_apart(tmp_path):
    write(tmp_path, "train/a/1.png", "train/b/1.png", "test/b/2.png")
    assert classes(read_labels(tmp_path)) == ["a", "b"]
    assert classes(read_labels(tmp_path, purpose="eval")) == ["b"]
    write(tmp_path, "test/a/2.png")
    assert classes(read_labels(tmp_path / "test", purpose="eval")) == ["a", "b"]
    with pytest.raises(InputError, match="never trained on"):
        read_labels(tmp_path / "test")


@pytest.mark.parametrize(
    "names",
    [
        ("images/1.png", "masks/1.png"),
        ("train/1.png", "val/1.png"),
        ("train/images/1.png", "val/images/1.png"),
        ("cats/1.png",),
    ],
)
def test_unlabelled_layouts_are_not_taken_for_classes(tmp_path, names):
    with pytest.raises(InputError, match="no class folders"):
        read_labels(write(tmp_path, *names))


@pytest.mark.parametrize("layout", ["{split}ing_set/{name}", "{name}/{split}"])
def test_other_ways_of_splitting_keep_test_images_out_of_training(tmp_path, layout):
    for split in "train", "test":
        write(tmp_path, *(f"{layout.format(split=split, name=n)}/{split}.png" for n in "ab"))
    for purpose, file in ("train", "train.png"), ("eval", "test.png"):
        labels = read_labels(tmp_path, purpose=purpose)
        assert classes(labels) == ["a", "b"] and {i.path.name for i in labels.images} == {file}


def test_a_flat_test_folder_is_not_a_class(tmp_path):
    labels = read_labels(write(tmp_path, "a/1.png", "b/1.png", "test/2.png"))
    assert labels.classes == ("a", "b")
    assert "Left out 1 image in no class folder: 2.png." in labels.notes
