"""Runs the commands and snippets of each page in order, on tiny sets and with little training."""

import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scenes import shapes_picture, write_set

import sppnet
from sppnet.cli import main
from sppnet.tasks import training
from sppnet.tasks.detect import presets
from sppnet.tasks.overfeat import examples
from sppnet.tasks.overfeat import training as overfeat

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SMALL = "mobilenetv3_large_100.ra_in1k"
# These need another machine or minutes, and have tests of their own. Here they are only parsed.
PARSED_ONLY = re.compile(r"^torchrun |--ray |^sppnet demo")
INSTALLING = "pip", "make", "ray"


def quick_train(data, **options):
    """The documented options, with cheap values for those that were left out."""
    boxed = training.labelled(data, None, "train").boxed and options.get("task") != "classify"
    if options.get("recipe") and not boxed:
        return training.train(data, **{"epochs": 1} | options)
    steps = {"steps": 1} if options.get("recipe") == "spp" else {}
    return training.train(data, **{"backbone": SMALL} | steps | options)


@pytest.fixture(scope="module", autouse=True)
def hurried():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sppnet, "train", quick_train)
        for name, preset in presets.PRESETS.items():
            patch.setitem(presets.PRESETS, name, replace(preset, effort=0, view_budget=0))
        for recipe in presets, overfeat:
            patch.setattr(recipe, "_LEAST_STEPS", 2)
        patch.setattr(overfeat, "_EFFORT", 0)
        patch.setattr(examples, "_VIEW_BUDGET", 0)
        yield


@pytest.fixture(scope="module")
def home(tmp_path_factory, hurried):
    """The files that the pages speak of."""
    folder, rng = tmp_path_factory.mktemp("home"), np.random.default_rng(0)
    for split in "train", "test":
        picture, objects = shapes_picture(rng)
        named = [(name, box) for name, (_, box) in zip(("cat", "dog"), objects, strict=True)]
        write_set(folder / f"pets/{split}.json", [(picture, named)], {"cat": 1, "dog": 2})
    flowers = [f"flowers/{name}/{number}.jpg" for name in ("iris", "rose") for number in (1, 2)]
    for name in "photo.jpg", "a.jpg", "query.jpg", "survey.tif", "photos/a.jpg", *flowers:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shapes_picture(rng)[0].resize((400, 320)).save(folder / name)
    replace(quick_train(folder / "pets"), threshold=0.01).save(folder / "pets.safetensors")
    return folder


def run_command(line):
    program, *arguments = words = shlex.split(line, comments=True)
    if program == "python":
        assert (ROOT / arguments[0]).is_file()
    elif PARSED_ONLY.search(line):
        name, *arguments = words[words.index("sppnet") + 1 :]
        main.commands[name].make_context(name, arguments)
    elif program not in INSTALLING:
        assert program == "sppnet"
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == 0, (line, result.output)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_its_commands_and_snippets_run(page, home, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(home, tmp_path / "home"))
    text, names = page.read_text("utf-8").replace("resnet50", "resnet18"), {}
    for language, code in re.findall(r"^```(sh|python)\n(.*?)^```", text, re.M | re.S):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            for line in code.splitlines():
                run_command(line)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_its_links_and_source_files_exist(page):
    text = page.read_text("utf-8")
    for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
    for source in re.findall(r"`(\w[\w/]*/\w+\.py)`", text):
        assert (ROOT / source).exists() or (ROOT / "src/sppnet" / source).exists(), source
