import csv
import errno
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sppnet.data import Classification, Detections, image_size, read_labels
from sppnet.data.exports import make_writer
from sppnet.errors import InputError

CLASSES = ("=1+1", "<b>x</b>", "a/b", "../x", "细胞", "'=q", 'a, "b"; c', "no", "1.0", "-")
NAMES = ("a/1.jpg", "b/1.jpg", "b/1.png", "a_1.jpg", "=é 图.JPG", "classes.jpg", " test.png")
FORMS = {"csv": "out/found.csv", "voc": "out", "yolo": "out"}


@pytest.fixture
def results(files):
    """Seeded detections, on images of every EXIF orientation. The first has none."""
    rng, results = np.random.default_rng(0), []
    for count, name in enumerate(NAMES):
        path, exif = files.path(f"photos/{name}"), Image.Exif()
        exif[274] = count + 2
        Image.new("RGB", (40 + count, 30)).save(path, exif=exif)
        size = image_size(path)
        starts = rng.uniform(0, 15, (3 * count, 2))
        boxes = np.hstack([starts, starts + rng.uniform(1.1, 15, starts.shape)]).astype("f4")
        boxes[:1] = 0, 0, *size
        labels = rng.permutation(CLASSES * 2)[: len(boxes)]
        results.append(
            (path, Detections(boxes, rng.random(len(boxes)), labels, CLASSES, *size, path))
        )
    return results


def write(form, destination, results, **options):
    writer = make_writer(form, destination, [path for path, _ in results], **options)
    writer.write(iter(results))
    return writer


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("form", FORMS)
def test_detections_read_back(form, results, files):
    before = snapshot(files.root)
    write(form, files.root / FORMS[form], results)
    assert before.items() <= snapshot(files.root).items()
    moved = shutil.move(files.root, files.root.with_name("moved"))
    labels = read_labels(moved / FORMS[form])
    assert (labels.notes, len(labels.images)) == ((), len(results))
    by_size = {(image.width, image.height): image for image in labels.images}
    for path, found in results:
        image = by_size[found.width, found.height]
        assert image.path.read_bytes() == before[path]
        assert [labels.classes[label] for label in image.labels] == found.labels.tolist()
        np.testing.assert_allclose(image.boxes, found.boxes, atol=0.006)


def test_no_cell_is_a_formula(results, files, capsys):
    write("csv", None, results)
    files.text("elsewhere/found.csv", text := capsys.readouterr().out)
    cells = [cell for row in csv.reader(text.splitlines()) for cell in row]
    assert "'=1+1" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
    assert len(read_labels(files.root / "elsewhere").images) == len(results)


@pytest.mark.parametrize("several", [False, True])
def test_classes_read_back(several, results, files):
    labels, scores = np.array(CLASSES[5:8]), np.float32([0.7, 0.2, 0.1])
    found = Classification(scores, labels, CLASSES, several, 1, 1, "")
    pairs = [(results[0][0], found), (results[1][0], found.above(1))]
    write("csv", files.path("found.csv"), pairs, boxed=False)
    read = read_labels(files.path("found.csv"))
    names = [[read.classes[label] for label in image.labels] for image in read.images]
    assert (read.boxed, names) == (False, [list(labels if several else labels[:1]), []])
    with pytest.raises(InputError, match="use jsonl or csv"):
        write("voc", files.path("out"), pairs, boxed=False)


@pytest.mark.parametrize("form", FORMS)
def test_nothing_is_written_over(form, results, files):
    write(form, files.root / FORMS[form], results)
    before = snapshot(files.root)
    for taken in (FORMS[form], "photos", "photos/a/1.jpg", "photos/a/1.jpg/below"):
        with pytest.raises(InputError, match=taken.removesuffix("/below")):
            make_writer(form, files.root / taken, [results[0][0]])
    assert snapshot(files.root) == before


@pytest.mark.parametrize("form", ["voc", "yolo"])
def test_a_resumed_folder_keeps_its_corrections(form, results, files):
    folder, paths = files.root / "out", [path for path, _ in results]
    make_writer(form, folder, paths).write(results[:2])
    before = snapshot(folder)
    changed = [(path, found.above(0.5)) for path, found in results]
    assert write(form, folder, changed, resume=True).done == set(paths[:2])
    assert before.items() < snapshot(folder).items()
    assert len(read_labels(folder).images) == len(results)
    files.images("photos/a/1.jpg")
    with pytest.raises(InputError, match="another run's folder"):
        make_writer(form, folder, paths, resume=True)


def test_yolo_follows_the_names_that_a_tool_has_changed(results, files):
    write("yolo", files.root / "out", results)
    files.text("out/labels/classes.txt", "\n".join("abcdefghijk"))
    for given in ("out", "out/data.yaml"):
        assert read_labels(files.root / given).classes == tuple("abcdefghijk")
    with pytest.raises(InputError, match="other classes"):
        write("yolo", files.root / "out", results, resume=True)


def test_a_thin_box_survives_voc(results, files):
    path, found = results[1]
    thin = replace(found, boxes=np.float32([[3, 4, 4, 9], [0, 0, 9, 0.5], [1, 1, 5, 5]]))
    write("voc", files.root / "out", [(path, thin)])
    np.testing.assert_allclose(
        read_labels(files.root / "out").images[0].boxes, thin.boxes, atol=0.52
    )


def test_a_failure_leaves_earlier_results_whole(results, files):
    def failing():
        yield results[1]
        raise OSError(errno.ENOSPC, "No space left on device")

    file = files.path("found.json")
    writer = write("coco", file, results, ids=range(7), class_ids={"细胞": 9})
    with pytest.raises(OSError, match=r"found\.json"):
        writer.write(failing())
    rows = json.loads(file.read_text("utf-8"))
    expected = [i for i, (_, found) in enumerate(results) for n in found.labels if n == "细胞"]
    assert [(row["image_id"], row["category_id"]) for row in rows] == [(i, 9) for i in expected]
    write("jsonl", file, results)
    assert Path(json.loads(file.read_text("utf-8").splitlines()[0])["image"]) == results[0][0]
