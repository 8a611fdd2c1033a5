import pytest

from sppnet.data import read_labels
from sppnet.errors import InputError


def stems(path, **options):
    return "".join(image.path.stem for image in read_labels(path, **options).images)


@pytest.fixture
def devkit(files):
    for stem in "abc":
        files.images(f"VOC/JPEGImages/{stem}.jpg", f"VOC/SegmentationClass/{stem}.png")
        files.voc(f"VOC/Annotations/{stem}.xml")
    lists = {"train": "a", "val": "b", "trainval": "a\nb", "test": "c", "cat_test": "a -1\nc  1"}
    for name, text in lists.items():
        files.text(f"VOC/ImageSets/Main/{name}.txt", text)
    return files.root


def test_a_devkit_trains_on_trainval_and_scores_on_test(devkit):
    for path in (devkit, devkit / "VOC/Annotations", devkit / "VOC/JPEGImages"):
        assert [stems(path, purpose=p) for p in ("train", "val", "eval")] == ["ab", "b", "c"]
    assert stems(devkit, split="train") == "a"
    assert stems(devkit, split="validation", purpose="eval") == "b"
    assert read_labels(devkit).notes[0].startswith("Took the trainval split (VOC), and not test")


def test_without_a_test_list_val_is_held_out(devkit):
    (devkit / "VOC/ImageSets/Main/test.txt").unlink()
    assert (stems(devkit), stems(devkit, purpose="eval")) == ("a", "b")
    assert stems(devkit, split="trainval") == "ab"
    (devkit / "VOC/ImageSets/Main/train.txt").unlink()
    assert stems(devkit) == "a"


def test_held_out_splits_are_never_trained_on(files, devkit):
    files.images("pets/train/a.jpg", "pets/test/b.jpg")
    files.voc("pets/test/b.xml")
    files.images("more/train_set/a.jpg", "more/test_set/b.jpg")
    files.voc("more/test_set/b.xml")
    files.coco("pets/instances_val2017.json", ["test/b.jpg"])
    for path, split in (
        ("VOC", "test"),
        ("VOC", "val"),
        ("VOC/ImageSets/Main/test.txt", None),
        ("pets", None),
        ("more/test_set", None),
        ("pets/test", None),
        ("pets/instances_val2017.json", None),
    ):
        with pytest.raises(InputError, match="never trained on"):
            read_labels(files.root / path, split=split)


@pytest.mark.parametrize("folder", ["test", "latest", "test/pets"])
def test_a_scratch_folder_called_test_is_not_a_split(files, folder):
    files.images(f"{folder}/a.jpg")
    files.voc(f"{folder}/a.xml")
    assert stems(files.root / folder) == "a"


def test_images_that_are_also_held_out_are_not_trained_on(files):
    for stem in "ab":
        files.images(f"images/{stem}.jpg")
        files.voc(f"annotations/{stem}.xml")
    files.coco("test.json", ["images/b.jpg"])
    assert stems(files.root) == stems(files.root / "annotations") == "a"

    files.coco("train.json", ["images/a.jpg", "images/b.jpg"])
    assert stems(files.root) == "a"
    assert "Left out 1 image of the held-out split test" in read_labels(files.root).notes[-1]


def test_the_plain_name_wins_and_equal_choices_are_listed(files):
    files.images("a.jpg", "b.jpg")
    files.coco("train10.json", ["a.jpg"])
    files.coco("train20.json", ["b.jpg"])
    with pytest.raises(InputError, match=r"several ways.*train10.*train20"):
        read_labels(files.root)
    with pytest.raises(InputError, match=r"no split named 'tran'.*train10"):
        read_labels(files.root, split="tran")

    files.coco("train.json", ["a.jpg", "b.jpg"])
    assert (stems(files.root), stems(files.root, split="train20")) == ("ab", "b")


def test_scoring_on_training_images_or_tuning_on_test_images_must_be_asked_for(files):
    files.images("a.jpg", "b.jpg")
    train = files.coco("train.json", ["a.jpg"])
    with pytest.raises(InputError, match="no test or validation split"):
        read_labels(files.root, purpose="eval")
    assert stems(train, purpose="eval") == stems(files.root, split="train", purpose="eval") == "a"

    test = files.coco("test.json", ["b.jpg"])
    with pytest.raises(InputError, match="no validation split"):
        read_labels(files.root, purpose="val")
    assert stems(test, purpose="val") == "b"


def test_a_folder_without_labels(files):
    files.images("a.jpg")
    files.text("settings.json", '{"zoom": 2}')
    with pytest.raises(InputError, match="found no COCO, VOC or YOLO labels"):
        read_labels(files.root)
    with pytest.raises(InputError, match="no such file"):
        read_labels(files.root / "gone")


def test_a_damaged_test_file_does_not_release_its_images_for_training(files):
    files.images("a.jpg")
    files.voc("a.xml")
    files.text("test.json", '{"images": [{"file_name": "a.jpg"')
    with pytest.raises(InputError, match=r"test\.json: not valid JSON"):
        read_labels(files.root)
