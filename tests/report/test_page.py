import base64
import html
import io
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from pages import cells
from PIL import Image

from sppnet.errors import InputError
from sppnet.report import page as page_module

BOLD, CELL, LONG = "<b>x</b>", "细胞", '"><img src=x>{{ 1 }}' + "w" * 200
A, B = (10, 10, 30, 30), (60, 10, 80, 30)

# The page allows no script, so this one frames it at two widths and reports what it sees there.
FRAME = """<body><script>
const seen = [];
function look(frame) {
  const page = frame.contentDocument, all = (what) => [...page.querySelectorAll(what)];
  seen.push({
    spills: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    pictures: all("img").map((picture) => picture.naturalWidth),
    outlines: all(".pictures rect").map((box) => box.getBoundingClientRect().width),
    curves: all("#curves polyline").map((line) => line.getTotalLength()),
    classes: all("#classes tbody th").map((cell) => cell.innerText),
    files: all(".pictures small:first-of-type").map((file) => file.innerText),
    injected: all("b, i, script, link, iframe, [href], [src]:not([src^='data:'])").length,
  });
  document.title = JSON.stringify(seen);
}
</script>
<iframe onload="look(this)" width="360" src="page.html"></iframe>
<iframe onload="look(this)" width="1200" src="page.html"></iframe>"""


@pytest.fixture
def detector(make):
    images = [[(BOLD, A), (CELL, B)], [(LONG, A)]]
    found = [[(BOLD, A, 0.9), (BOLD, B, 0.8)], [(CELL, B, 0.7)]]
    return make.boxes([BOLD, CELL, LONG], images, found)


def pictures(page):
    encoded = re.findall('src="data:image/jpeg;base64,(.*?)"', page.read_text("utf-8"))
    return [Image.open(io.BytesIO(base64.b64decode(one))) for one in encoded]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_a_browser_shows_it_at_phone_and_desktop_widths(detector, make, tmp_path):
    detector.save(tmp_path / "page.html", title="</title><script>1</script>")
    (tmp_path / "frame.html").write_text(FRAME)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync allow-file-access-from-files dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "frame.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=300)
    views = json.loads(html.unescape(re.search("<title>(.*?)</title>", dom.stdout)[1]))
    assert len(views) == 2
    for seen in views:
        assert not seen["spills"] and not seen["injected"]
        assert seen["classes"] == [BOLD, CELL, LONG]
        assert seen["files"] == [make.path.name] * 4
        assert seen["pictures"] == [64] * 4
        assert len(seen["outlines"]) == 12 and min(seen["outlines"]) > 30
        assert len(seen["curves"]) == 8 and min(seen["curves"]) >= 100


def test_the_tables_of_a_detector(detector, tmp_path):
    detector.save(page := tmp_path / "page.html")
    assert cells(page, "classes")[1:3] == [
        [BOLD, "1.000", "1.000", "1.000", "1", "", "1", "0", "1", "0.500", "1.000"],
        [CELL, "0.000", "0.000", "0.000", "1", "", "0", "1", "1", "0.000", "0.000"],
    ]
    assert cells(page, "confusion") == [
        ["", BOLD, CELL, LONG, "nothing"],
        [BOLD, "1", "", "", ""],
        [CELL, "1", "", "", ""],
        [LONG, "", "", "", "1"],
        ["nothing", "", "1", "", ""],
    ]
    text = page.read_text("utf-8")
    assert BOLD not in text and "http" not in text.replace("http-equiv", "")
    assert str(tmp_path) not in text


def test_many_classes_put_the_weakest_first_and_cut_the_matrix_down(make, tmp_path):
    names = [f"c{number}" for number in range(40)]
    labels, answers = [*range(40), 30, 30, 5], [*range(40), 31, 31, 6]
    make.classes(names, [[names[c]] for c in labels], np.eye(40)[answers]).save(
        page := tmp_path / "page.html"
    )
    _, *rows, total = cells(page, "classes")
    assert [row[:2] for row in rows[:2]] == [["c30", "0.333"], ["c5", "0.500"]]
    assert len(rows) == 40 and total[4] == "43"
    heading, first, *rest = cells(page, "confusion")
    assert (heading[1:5], heading[-1]) == (["c30", "c31", "c5", "c6"], "other classes")
    assert first[:3] == ["c30", "1", "2"] and len(rest) == 15
    assert len(pictures(page)) == 3


def test_a_small_object_is_cut_out_of_a_large_turned_image(make, tmp_path):
    upright = Image.new("RGB", (1500, 1000), "blue")
    upright.paste("red", box := (1200, 100, 1216, 116))
    exif = Image.Exif()
    exif[0x0112] = 3
    make.path = tmp_path / "turned.jpg"
    upright.rotate(180).save(make.path, exif=exif)
    make.boxes(["a"], [[("a", box)]], [[]]).save(page := tmp_path / "page.html")
    (picture,) = pictures(page)
    red = np.argwhere(np.asarray(picture)[..., 0] > 128)
    assert picture.size == (64, 64)
    assert [*red.min(0), *red.max(0)] == pytest.approx([24, 24, 39, 39], abs=2)
    assert 'viewBox="1176 76 64 64"' in page.read_text("utf-8")


@pytest.mark.parametrize(("mode", "size"), [("L", (1, 1)), ("I;16", (3, 900))])
def test_odd_images_and_boxes_outside_them_give_pictures(make, tmp_path, mode, size):
    Image.new(mode, size).save(make.path)
    found = [[("a", (5000, -70, 5000, -60), 0.9)], [("a", (0, 0, 1, 1), 0.9)]]
    make.boxes(["a"], [[("a", (0, 0, *size))], []], found).save(page := tmp_path / "page.html")
    assert len(pictures(page)) == 3


def test_it_replaces_only_an_earlier_report(detector, tmp_path, monkeypatch):
    (own := tmp_path / "index.html").write_text("<html>mine")
    (tmp_path / "link.html").symlink_to(own)
    for name, cause in [
        ("index.html", "is not a report"),
        ("link.html", "is not a report"),
        ("index.html/page.html", "is not a folder"),
        ("page.pdf", "end its name with .html"),
        ("", "is a folder"),
    ]:
        with pytest.raises(InputError, match=cause):
            detector.save(tmp_path / name)
    assert own.read_text() == "<html>mine"

    for title in "first", "second":
        detector.save(page := tmp_path / "new" / "page.html", title)
    assert "<title>second" in page.read_text("utf-8")
    monkeypatch.setattr(page_module, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install 'sppnet\[report\]'"):
        detector.save(page)
