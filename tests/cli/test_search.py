import json
import shutil

import pytest
import torch
from PIL import Image
from skimage import data as photos

import sppnet
from sppnet.geometry.boxes import iou

CUP = 250, 20, 490, 180


@pytest.fixture(scope="module")
def album(tmp_path_factory):
    """Three photographs and their index. One has a cup pasted in, and is stored on its side."""
    folder = tmp_path_factory.mktemp("album")
    Image.fromarray(photos.chelsea()).save(folder / "cat.jpg")
    Image.fromarray(photos.camera()).save(folder / "grey.jpg")
    scene = Image.fromarray(photos.astronaut()[:400])
    scene.paste(Image.fromarray(photos.coffee()).resize((240, 160)), CUP)
    exif = Image.Exif()
    exif[0x0112] = 6
    scene.transpose(Image.Transpose.ROTATE_90).save(folder / "scene.jpg", exif=exif)
    sppnet.Index(folder / "index").update(folder)
    return folder


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_an_object_is_found_in_its_scene(run, album, monkeypatch):
    monkeypatch.delattr("sppnet.tasks.search.index.default_embedder")
    query = Image.fromarray(photos.chelsea()).resize((900, 600))
    query.paste(Image.fromarray(photos.coffee()).resize((300, 200)), (50, 100))
    query.save("query.jpg")
    best, other = lines(run("search", album / "index", "query.jpg", "--box=50,100,350,300", "-k2"))
    assert (best["image"], best["width"], best["height"]) == (str(album / "scene.jpg"), 512, 400)
    assert iou(torch.tensor(best["box"]), torch.tensor(CUP)) > 0.3  # regions lie on a grid
    assert best["score"] > other["score"]


def test_a_second_search_replaces_the_first(run, album, tmp_path):
    for count in 2, 1:
        run("search", album / "index", album / "cat.jpg", "-k", count, "-o", "hits.json")
        assert len((tmp_path / "hits.json").read_text().splitlines()) == count


def test_an_indexed_image_finds_all_of_itself(album):
    ((match,),) = sppnet.Index(album / "index").search([album / "cat.jpg"], k=1)
    assert (match.path, match.box) == (album / "cat.jpg", (0, 0, 451, 300))
    assert match.score == pytest.approx(1, abs=0.002)


def test_a_damaged_image_is_named_and_a_lost_one_still_drawn(run, album, tmp_path):
    copy = shutil.copytree(album, tmp_path / "copy")
    (copy / "broken.jpg").write_bytes((copy / "cat.jpg").read_bytes()[:2000])
    Image.new("L", (1, 1)).save(copy / "dot.png")
    error, summary = run("index", copy, "-o", copy / "index", status=1).stderr.splitlines()
    assert "broken.jpg" in error
    assert summary.endswith("holds 4 images: 1 added, 0 changed, 0 moved, 0 removed, 3 unchanged.")

    (copy / "grey.jpg").unlink()
    for _ in range(2):  # a sheet may replace a sheet
        result = run("search", copy / "index", copy / "dot.png", "--sheet", "sheet.jpg")
    assert len(lines(result)) == 4
    assert "1 of these files cannot be found" in result.stderr
    with Image.open("sheet.jpg") as sheet:
        assert sheet.width > 3 * 256


def test_bad_arguments_get_one_line_and_overwrite_nothing(run, refused, album):
    index, cat = album / "index", album / "cat.jpg"
    assert "no such index" in refused("search", "absent", cat)
    assert "not of an index" in refused("search", cat, index)
    assert "outside the 451x300" in refused("search", index, cat, "--box", "500,0,600,9")
    assert "four numbers" in run("search", index, cat, "--box", "1,2,3", status=2).stderr
    assert "may be your data" in refused("search", index, cat, "--sheet", album / "grey.jpg")
    assert "one of the inputs" in refused("search", index, cat, "-o", index)
    assert "is a folder" in refused("index", album, "-o", album)
    assert "device" in refused("index", album, "-o", "new", "--device", "abacus")
