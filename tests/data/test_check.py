import json
import shutil
import subprocess
import sys

from click.testing import CliRunner
from PIL import Image

from sppnet.cli.check import check
from sppnet.errors import InputError

BOX, FLAT = (10, 20, 46, 45), (10, 20, 10, 60)


def run(*arguments):
    return CliRunner().invoke(check, list(map(str, arguments)))


def test_every_problem_is_listed(files):
    names = [f"{number}.jpg" for number in range(6)]
    files.images(*names, "both.jpg")
    shutil.copy(files.path("0.jpg"), files.path("copy.jpg"))
    missing = [f"gone{number}.jpg" for number in range(25)]
    train = {name: [("cat", BOX), ("cat", FLAT)] for name in [*names, *missing, "both.jpg"]}
    files.coco("train.json", train, ("cat", "dog"))
    files.coco("test.json", {"copy.jpg": [("dog", BOX)], "both.jpg": []}, ("dog",))

    result = run(files.root, "--json")
    report = json.loads(result.stdout)
    train, test = report["splits"]["train"], report["splits"]["test"]
    assert (result.exit_code, train["images"], test["images"], test["empty_images"]) == (1, 6, 2, 1)
    assert train["classes"]["cat"] == {"objects": 6, "images": 6, "box_side": [30, 30, 30]}
    assert [line.split(":")[0] for line in train["damaged"]] == missing
    flat = [p for p in train["problems"] if "no area" in p["what"]]
    assert [(p["file"], p["detail"]) for p in flat] == [
        (str(files.path(name)), "cat at 10, 20, 10, 60") for name in names
    ]
    assert [(p["what"], p["detail"]) for p in test["problems"]] == [
        ("Found 1 class that training never sees", "dog")
    ]
    shared = {tuple(entry["file"].split("/")[-1] for entry in group) for group in report["shared"]}
    assert shared == {("0.jpg", "copy.jpg"), ("both.jpg", "both.jpg")}

    text = run(files.root).stdout
    assert all(name in text for name in (*names, *missing, "copy.jpg"))
    assert text.endswith("Found 36 problems.\n")
    result = run(files.root, "--split", "test", "--json")
    assert (result.exit_code, list(json.loads(result.stdout)["splits"])) == (0, ["test"])


def test_a_split_that_cannot_be_read_does_not_hide_the_others(files):
    files.images("a.jpg")
    files.coco("train.json", ["a.jpg"])
    files.text("test.json", '{"images": [{')
    result = run(files.root)
    assert result.exit_code == 1
    assert "1 image, 1 object" in result.stdout and "test.json: not valid JSON" in result.stdout


def test_a_sheet_shows_the_boxes_and_replaces_only_a_sheet(files, tmp_path):
    Image.new("RGB", (100, 80)).save(files.path("a.png"))
    files.voc("a.xml", [("cat", (25, 20, 75, 60))])
    for name in ("sheet.jpg", "sheet.jpg", "sheet.png", "sheet.png"):
        assert run(files.root, "--sheet", tmp_path / name).exit_code == 0
    with Image.open(tmp_path / "sheet.png") as sheet:
        row = [sheet.getpixel((8 + x, 168)) != (0, 0, 0) for x in range(320)]
    assert [x for x, drawn in enumerate(row) if drawn] == [80, 81, 238, 239]
    for options in (
        [files.path("a.png")],
        [tmp_path / "a.pdf"],
        [tmp_path / "b.png", "--font", "no"],
    ):
        assert isinstance(run(files.root, "--sheet", *options).exception, InputError)


def test_class_folders_are_checked_without_torch(files, tmp_path):
    files.images("=1+1/a.jpg", "细胞/b.png", "loose.jpg")
    files.images("细胞/thin.png", size=(3, 900))
    shutil.copy(files.path("=1+1/a.jpg"), files.path("细胞/c.jpg"))
    script = "import sys; sys.modules['torch'] = None; from sppnet.cli import main; main()"
    command = [sys.executable, "-c", script, "check", files.root, "--sheet", tmp_path / "s.png"]
    text = subprocess.check_output(command, encoding="utf-8")
    assert "3  75.0%        3  细胞" in text
    assert "loose.jpg" in text and "1 image with the same bytes" in text
