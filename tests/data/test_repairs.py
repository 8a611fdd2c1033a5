import pytest
from PIL import Image, ImageOps

from sppnet.data import read_labels
from sppnet.errors import InputError

CAT = [("cat", (10, 20, 50, 60))]


def test_boxes_are_mended_or_left_out_and_counted(files, contents):
    files.images("a.jpg")
    boxes = [
        (10, 20, 50, 60),
        (10, 20, 50, 60),
        (30, 30, 30, 40),
        (200, 10, 220, 30),
        (9, 8, 2, 1),
        (90, -5, 120, 10),
        (0, 0, float("inf"), 5),
    ]
    labels = read_labels(files.coco("a.json", {"a.jpg": [("cat", box) for box in boxes]}))
    assert contents(labels) == {"a.jpg": [*CAT, ("cat", (2, 1, 9, 8)), ("cat", (90, 0, 100, 10))]}
    assert labels.notes == (
        "Left out 1 box without four coordinates: a.jpg.",
        "Left out 2 boxes with no area inside the image: a.jpg.",
        "Left out 1 box given twice: a.jpg.",
        "Swapped the corners of 1 box given in reverse: a.jpg.",
        "Clipped 1 box to the image: a.jpg.",
    )


def test_voc_clicks_and_reversed_corners(files, contents):
    files.images("a.jpg")
    files.voc("a.xml", [("cat", (49, 59, 11, 21)), ("cat", (29, 29, 30, 30))])
    assert contents(read_labels(files.root)) == {"a.jpg": CAT}


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_drawn_on_the_stored_pixels_turn_with_the_image(files, contents, orientation, suffix):
    stored = Image.new("L", (100, 80))
    stored.paste(255, (10, 5, 40, 25))
    stored.getexif()[274] = orientation
    stored.save(files.path(f"a.{suffix}"), exif=stored.getexif())
    upright = [("cat", ImageOps.exif_transpose(stored).getbbox())]
    for objects, size in (([("cat", (10, 5, 40, 25))], (100, 80)), (upright, (80, 100))):
        files.voc("a.xml", objects, size)
        assert contents(read_labels(files.root)) == {f"a.{suffix}": upright}


def test_a_swapped_size_without_an_orientation_is_named(files):
    files.images("a.jpg")
    with pytest.raises(InputError, match=r"a\.jpg: .*width and height swapped"):
        read_labels(files.voc("a.xml", size=(80, 100)))


def test_a_wrong_size_is_ignored_unless_the_boxes_show_that_images_were_shrunk(files, contents):
    files.images("a.jpg", "b.jpg")
    files.voc("a.xml", size=(200, 160))
    assert contents(read_labels(files.root)) == {"a.jpg": CAT}

    files.voc("b.xml", [("cat", (100, 80, 200, 160))], size=(200, 160))
    assert contents(read_labels(files.root)) == {
        "a.jpg": [("cat", (5, 10, 25, 30))],
        "b.jpg": [("cat", (50, 40, 100, 80))],
    }


@pytest.mark.parametrize(("purpose", "lost"), [("train", {}), ("eval", {"cat": 2})])
def test_unusable_images_are_named_and_their_objects_still_count_for_scoring(files, purpose, lost):
    files.images("good.jpg", "cut.jpg")
    files.path("cut.jpg").write_bytes(files.path("cut.jpg").read_bytes()[:1500])
    path = files.coco("a.json", ["good.jpg", "cut.jpg", "gone.jpg"])
    labels = read_labels(path, purpose=purpose)
    assert [image.path.name for image in labels.images] == ["good.jpg"]
    assert "cut.jpg: cannot be decoded" in labels.notes[0]
    assert "gone.jpg: named in" in labels.notes[1]
    assert labels.lost == lost
