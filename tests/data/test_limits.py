import json
import os
import random
import subprocess
import sys

import numpy as np
import pytest

from sppnet.data import read_labels
from sppnet.errors import InputError

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (800 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
from sppnet.data import read_labels
for path in sys.argv[1:]:
    try:
        print(read_labels(path).format)
    except ValueError as error:
        print(type(error).__name__, error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and sparse files")
def test_what_is_past_a_limit_is_refused_in_little_memory_and_time(files):
    entities = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(12))
    doctype = f'<!DOCTYPE a [<!ENTITY e0 "ha">{entities}]>'
    aliases = "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 10}]\n" for i in range(12))
    cases = {
        "a.xml": (doctype + "<annotation>&e12;</annotation>", "declares XML entities"),
        "cvat.xml": (doctype + "<annotations>&e12;</annotations>", "declares XML entities"),
        "bomb.yaml": (f"a0: &a0 ha\n{aliases}names: *a12", "aliases expand past the limit"),
        "loop.yaml": ("names: &a [*a]", "nested too deeply"),
        "deep.json": ("[" * 100_000, "not valid JSON"),
        "a.txt": ("0 1 1 1 1\n" * 1_000_001, "1,000,001 boxes, and the limit is 1,000,000"),
        "long.csv": ("file,class\n" + "a,b\n" * 10_000_001, "and the limit is 10,000,000"),
        "huge.json": ("{", "the limit is 2,000 MB"),
        "huge.csv": ("file,class\n", "the limit is 2,000 MB"),
        "huge.txt": ("0 1 1 1 1\n", "the limit is 256 MB"),
        "huge.yaml": ("names:", "the limit is 2 MB"),
    }
    paths = [files.text(f"{i}/{name}", text) for i, (name, (text, _)) in enumerate(cases.items())]
    for path in paths:
        files.images(path.with_suffix(".jpg"))
        if path.stem == "huge":
            os.truncate(path, 3 * 10**9)
    command = [sys.executable, "-c", CAPPED, *paths]
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    lines = subprocess.check_output(command, text=True, env=one_thread).splitlines()
    for path, line, (_, cause) in zip(paths, lines, cases.values(), strict=True):
        assert line.startswith(f"InputError {path}: ") and cause in line
        path.unlink()


def test_a_yaml_alias_of_an_ordinary_size_is_read(files):
    files.images("a.jpg")
    files.yolo("a.txt")
    file = files.text("data.yaml", "all: &all [cat]\ntrain: .\nnames: *all")
    assert read_labels(file).classes == ("cat",)


@pytest.mark.parametrize("name", ["a.xml", "a.txt", "c.json", "a.json", "c.xml", "c.csv", "c.yaml"])
def test_a_mangled_file_gives_sound_boxes_or_one_line(name, files):
    files.images("a.jpg")
    shape = {"label": "cat", "points": [[10, 20], [50, 60]], "shape_type": "circle", "group_id": 1}
    box = '<box label="cat" xtl="10" ytl="20" xbr="50" ybr="60" rotation="10"/>'
    files.voc("a.xml"), files.yolo("a.txt"), files.coco("c.json", ["a.jpg"])
    files.text("a.json", json.dumps({"shapes": [shape], "imagePath": "a.jpg", "imageWidth": 100}))
    files.text("c.xml", f'<annotations><image name="a.jpg">{box}</image></annotations>')
    files.text("c.csv", "file,class,x,y,w,h,split\na.jpg,cat,10,20,40,40,train\n")
    files.text("c.yaml", "path: .\ntrain: [.]\nnames: {0: cat}\n")
    rng, clean, read = random.Random(0), files.path(name).read_text(), 0
    pieces = ["", "0", "-", "9" * 400, "e999", "e200", ".", ",", '"', "\n", "\0", "[]", "null", "/"]
    for _ in range(40):
        start = rng.choice([i for i, c in enumerate(clean) if c.isdigit() or rng.random() < 0.2])
        text = clean[:start] + rng.choice(pieces) + clean[start + rng.choice([0, 1, 2, 5]) :]
        try:
            labels = read_labels(files.text(name, text))
        except InputError as error:
            assert str(files.root) in str(error) and "\n" not in str(error), text
            continue
        read += 1
        for image in labels.images:
            starts, ends = np.hsplit(image.boxes, 2)
            assert ((starts >= 0) & (starts < ends) & (ends <= (100, 80))).all(), text
    assert read
