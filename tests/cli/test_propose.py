import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import sppnet
from sppnet.proposals import read_proposals


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    for seed, name in enumerate(["a.png", "b.png", "é.jpg"]):
        pixels = np.random.default_rng(seed).integers(0, 256, (20, 30, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(tmp_path / "photos" / name)
    return sorted(path.relative_to(tmp_path) for path in (tmp_path / "photos").iterdir())


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_options_reach_the_search(run, photos):
    result = run("propose", photos[0], "--mode", "single", "--most", 5, "--seed", 3)
    boxes = sppnet.propose(photos[0], "single", seed=3)[:5].tolist()
    assert lines(result.stdout) == [
        {"image": "photos/a.png", "width": 30, "height": 20, "boxes": boxes}
    ]
    assert result.stderr == "Proposed 5 boxes in 1 image.\n"


def test_the_file_stands_in_for_the_search_and_can_be_written_again(run, photos):
    run("propose", photos[0], "-o", "boxes.json")
    assert not run("propose", "photos", "-o", "boxes.json").stdout
    stored = read_proposals("boxes.json")
    assert all(np.array_equal(stored(path), sppnet.propose(path)) for path in photos)


def test_a_labelled_set(run, data, pictures):
    result = run("propose", data, "--split", "test", "--mode", "single")
    assert [Path(line["image"]) for line in lines(result.stdout)] == pictures


def test_a_damaged_image_is_named_and_the_rest_are_written(run, photos):
    photos[1].write_bytes(photos[1].read_bytes()[:200])
    result = run("propose", "photos", status=1)
    assert [line["image"] for line in lines(result.stdout)] == ["photos/a.png", "photos/é.jpg"]
    assert "Error: photos/b.png" in result.stderr


def test_nothing_is_lost_to_the_output(run, refused, photos):
    run("propose", photos[0], "-o", "boxes.jsonl")
    before = Path("boxes.jsonl").read_bytes(), photos[1].read_bytes()
    photos[0].write_bytes(b"")
    assert "the file is empty" in refused("propose", photos[0], "-o", "boxes.jsonl")
    assert "one of the inputs" in refused("propose", "photos", "-o", photos[1])
    assert (Path("boxes.jsonl").read_bytes(), photos[1].read_bytes()) == before
