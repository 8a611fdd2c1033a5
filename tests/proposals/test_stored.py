import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sppnet import InputError
from sppnet.proposals import read_proposals


@pytest.fixture(autouse=True)
def images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for shade, name in enumerate(["train/a.png", "test/a.png", "test/b.png"]):
        Path(name).parent.mkdir(exist_ok=True)
        Image.new("L", (40, 30), shade).save(name)


def stored(*lines):
    """The nth line's one box starts at x = n, unless it has its own."""
    usual = ({"width": 40, "height": 30, "boxes": [[n, 0, 20, 20]]} for n in range(len(lines)))
    text = "\n".join(json.dumps(base | line) for base, line in zip(usual, lines, strict=True))
    Path("p.jsonl").write_text(text)
    return read_proposals("p.jsonl")


@pytest.mark.parametrize(
    "names",
    [
        ("train/a.png", "test/a.png"),
        ("/elsewhere/train/a.png", "/elsewhere/test/a.png"),
        (r"C:\data\train\a.png", r"C:\data\test\a.png"),
    ],
)
def test_images_are_matched_by_path_or_by_its_end(names):
    proposals = stored(*({"image": name} for name in names))
    assert proposals("train/a.png").tolist() == [[0, 0, 20, 20]]
    assert proposals(Path("test/a.png").absolute()).tolist() == [[1, 0, 20, 20]]


def test_a_copy_is_matched_but_not_a_namesake():
    proposals = stored({"image": "train/a.png"})
    Path("a.png").write_bytes(Path("train/a.png").read_bytes())
    assert len(proposals("a.png")) == 1
    with pytest.raises(InputError, match=r"test/a\.png: has no proposals in p\.jsonl"):
        proposals("test/a.png")


@pytest.mark.parametrize(
    "lines, cause",
    [
        ([{"image": "a.png"}], r"b\.png: has no proposals"),
        ([{"image": "x/b.png"}, {"image": "y/b.png"}], r"any of x/b\.png, y/b\.png"),
        ([{"image": "b.png", "width": 41}], r"b\.png: is 40x30, .* 41x30"),
        ([{"image": "b.png"}, {"image": "./b.png"}], "twice"),
        ([{"image": "b.png", "boxes": [[10, 10, 5, 5]]}], "line 1 needs"),
        ([{"image": "b.png", "boxes": [[0.1, 0.1, 0.5, 0.9]]}], "in pixels"),
        ([{"image": "b.png", "boxes": [[0, 0, 5, 5, 0.9]] * 4}], "line 1 needs"),
        ([{"image": "b.png", "boxes": [[0, 0, 5, None]]}], "line 1 needs"),
        ([{"image": "b.png"}, {}], "line 2 needs"),
        ([], "holds no proposals"),
    ],
)
def test_refusals(lines, cause):
    with pytest.raises(InputError, match=cause):
        stored(*lines)("test/b.png")


def test_a_file_cut_short():
    Path("p.jsonl").write_text('\n{"image": "a.png", "boxes": [[0, ')
    with pytest.raises(InputError, match=r"p\.jsonl: line 2 is not JSON"):
        read_proposals("p.jsonl")


def test_boxes_are_clipped_to_the_image_and_may_be_none():
    beyond = {"image": "b.png", "boxes": [[-3, 2.5, 50, 9], [40, 0, 45, 9]]}
    proposals = stored(beyond, {"image": "a.png", "boxes": []})
    assert proposals("test/b.png").tolist() == [[0, 2.5, 40, 9]]
    assert proposals("test/b.png").dtype == np.float32
    assert proposals("test/a.png").shape == (0, 4)
